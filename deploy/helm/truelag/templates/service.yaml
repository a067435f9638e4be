# Every pod, for Prometheus. One that is not ready stays listed, so that it is seen to be down.
apiVersion: v1
kind: Service
metadata: {{- include "truelag.metadata" (list . "" dict) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "truelag.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 10306, targetPort: http}
