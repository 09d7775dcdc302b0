export function allow(uid: string) {
  const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: { uid, allowed: true } };
  return { statusCode: 200, headers: { 'content-type': 'application/json' }, body: JSON.stringify(review) };
}
