# Beside Kueue or KAI, apply this in place of enforce.yaml and agents.yaml. It gives no right over pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpufolio-queues}
rules:
  - {apiGroups: [kueue.x-k8s.io], resources: [clusterqueues], verbs: [get, patch]}
  - {apiGroups: [scheduling.run.ai], resources: [queues], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpufolio-queues}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufolio-queues}
subjects:
  - {kind: ServiceAccount, name: bridge, namespace: gpufolio}
