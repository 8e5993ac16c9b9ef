apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rowcast
spec:
  maxUnavailable: 1
  # While Kafka is down no pod is ready, and that must not block the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: rowcast
