# Only where KEDA is installed:
#   kubectl apply -f docker/kubernetes/keda/
# Replicas beyond the topic's partitions would have nothing to read, and KEDA starts none.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: oddframe
spec:
  scaleTargetRef: { name: oddframe }
  # With no replica, nothing would notice a silent camera.
  minReplicaCount: 1
  maxReplicaCount: 24
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Each change costs a rebalance.
        scaleDown: { stabilizationWindowSeconds: 900 }
  triggers:
    - type: kafka
      metadata:
        # SERVICE.NAMESPACE.svc.cluster.local, since KEDA runs in a namespace of its own. The brokers must
        # advertise such names too.
        bootstrapServers: kafka.default.svc.cluster.local:9092
        consumerGroup: oddframe
        topic: frames
        lagThreshold: "2000"
        offsetResetPolicy: earliest
