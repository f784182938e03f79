# All that gpufolio needs in observe and advise mode. It can change nothing with this.
apiVersion: v1
kind: Namespace
metadata:
  name: gpufolio
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: bridge, namespace: gpufolio}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpufolio-observe}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes, namespaces, resourcequotas], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list]}
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mpijobs]
    verbs: [list]
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [list]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list]}
  - {apiGroups: [ray.io], resources: [rayjobs, rayclusters], verbs: [list]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices, deviceclasses], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [list, watch]}
  - {apiGroups: [kueue.x-k8s.io], resources: [clusterqueues, resourceflavors], verbs: [list]}
  - {apiGroups: [scheduling.run.ai], resources: [queues], verbs: [list]}
  # To tell whether the gate is installed.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingadmissionpolicybindings]
    resourceNames: [gpufolio]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpufolio-observe}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufolio-observe}
subjects:
  - {kind: ServiceAccount, name: bridge, namespace: gpufolio}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: read-leases, namespace: gpufolio}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [bridge, watchdog], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: bridge-reads-leases, namespace: gpufolio}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: read-leases}
subjects:
  - {kind: ServiceAccount, name: bridge, namespace: gpufolio}
