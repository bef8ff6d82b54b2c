apiVersion: v1
kind: ServiceAccount
metadata:
  name: handback-hub
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: handback-hub
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [handback-hub]
    verbs: [get, update]
  # RBAC cannot limit create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: handback-hub
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: handback-hub
subjects:
  - kind: ServiceAccount
    name: handback-hub
