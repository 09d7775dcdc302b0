# kubectl apply -f examples/profiles.yaml
# kubectl get pods -n shop -o custom-columns='POD:.metadata.name,PROFILE:.metadata.annotations.spd\.katalyst\.kubewharf\.io/name'
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
# Katalyst's controller writes one of these for each workload that opts in. The sandbox has no such controller.
apiVersion: workload.katalyst.kubewharf.io/v1alpha1
kind: ServiceProfileDescriptor
metadata:
  name: web-profile
  namespace: shop
spec:
  targetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: web
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  annotations:
    spd.katalyst.kubewharf.io/enable: "true"
spec:
  replicas: 2
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
        - name: web
          image: registry.k8s.io/pause:3.10
          resources:
            requests:
              cpu: 100m
