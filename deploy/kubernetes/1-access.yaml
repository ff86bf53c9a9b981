apiVersion: v1
kind: Namespace
metadata:
  name: allotter
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
  annotations:
    # Or YuniKorn's admission controller, if there is one, leaves allotter waiting for itself.
    yunikorn.apache.org/namespace.enableYuniKorn: "false"
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: allotter, namespace: allotter}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: allotter}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch] # get tells whether a binding that failed took effect.
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction, events]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes, namespaces, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, patch] # patch names the node on a claim that waits for a consumer.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch] # To tell their pods from those that only claim to be.
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: allotter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: allotter}
subjects:
  - {kind: ServiceAccount, name: allotter, namespace: allotter}
---
# The names follow --scheduler-name. Those with yunikorn serve --scheduler-name yunikorn.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: allotter, namespace: allotter}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [allotter-defaults, allotter-configs, yunikorn-defaults, yunikorn-configs]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [allotter, yunikorn]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create] # RBAC cannot limit a creation by name.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: allotter, namespace: allotter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: allotter}
subjects:
  - {kind: ServiceAccount, name: allotter, namespace: allotter}
