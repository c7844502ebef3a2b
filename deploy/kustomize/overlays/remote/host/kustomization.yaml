# For the cluster that runs the Pods. It needs no base and grants them nothing.
# docs/other-clusters.md shows how to make the Secret and the ConfigMap named here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../all
patches:
  - target:
      group: rbac.authorization.k8s.io
    patch: |
      {$patch: delete, kind: any, metadata: {name: any}}
  - target:
      kind: Deployment
    patch: |
      - {op: add, path: /spec/template/spec/automountServiceAccountToken, value: false}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --kubeconfig=/etc/kubeconfig}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: kubeconfigs, secret: {secretName: kyverno-kubeconfigs}}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: kubeconfigs, mountPath: /etc/kubeconfig, subPathExpr: $(KYVERNO_DEPLOYMENT), readOnly: true}
  - target:
      kind: Deployment
      name: kyverno-admission-controller
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --serverIP=$(WEBHOOK_ADDRESS)}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: WEBHOOK_ADDRESS
          valueFrom:
            configMapKeyRef: {name: kyverno-remote, key: address}
  - target:
      kind: Service
      name: kyverno-svc
    patch: |
      - {op: replace, path: /spec/type, value: NodePort}
      - {op: add, path: /spec/ports/0/nodePort, value: 30443}
