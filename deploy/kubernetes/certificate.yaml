# The webhook's certificate, where cert-manager runs.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self-signed, namespace: gpufolio}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: webhook, namespace: gpufolio}
spec:
  secretName: webhook-tls
  dnsNames: [webhook.gpufolio.svc]
  issuerRef: {name: self-signed}
