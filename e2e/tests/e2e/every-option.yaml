global:
  tolerations: [{key: infra, operator: Exists}]
  imagePullSecrets: [{name: nodes}]
  extraEnvVars: [{name: HTTPS_PROXY, value: "http://proxy.test"}]
  caCertificates: {data: some roots}
customLabels: {owner: platform}
existingImagePullSecrets: [held]
imagePullSecrets:
  made: {registry: registry.test, username: robot, password: example}
openreports: {enabled: true}
grafana: {enabled: true, grafanaDashboard: {create: true}}
prometheusRule: {enabled: true, spec: [{name: ours, rules: [{alert: Ours, expr: up == 0}]}]}
# Kyverno's chart has these, and Kanon needs neither.
webhooksCleanup: {enabled: false}
crds: {migration: {enabled: false}}
reportsController:
  apiPriorityAndFairness: true
  priorityLevelConfigurationSpec: {limited: {limitResponse: {type: Reject}}}
cleanupController:
  caCertificates: {data: other roots}
  livenessProbe: {httpGet: {port: 9443, scheme: HTTPS}}
config:
  resourceFilters: ["[*/*,kube-system,*]", '[Secret,{{ include "kyverno.namespace" . }},*]']
  resourceFiltersIncludeNamespaces: [ci]
  resourceFiltersExcludeNamespaces: [kube-system]
  webhooks: [{objectSelector: {matchLabels: {checked: "yes"}}}]
  matchConditions: [{name: people, expression: "!request.userInfo.username.startsWith('system:')"}]
  excludeUsernames: [robot]
  maxContextSize: 4194304
admissionController:
  replicas: 3
  priorityClassName: system-cluster-critical
  apiPriorityAndFairness: true
  autoscaling: {enabled: true, minReplicas: 3, targetMemoryUtilizationPercentage: 70}
  service: {trafficDistribution: PreferClose}
  hostNetwork: true
  certManager: {enabled: true}
  serviceMonitor: {enabled: true}
  networkPolicy: {enabled: true, ingressFrom: [{namespaceSelector: {}}]}
  podDisruptionBudget: {enabled: true, maxUnavailable: 1}
  updateStrategy: {type: Recreate}
  tracing: {enabled: true, address: collector.test}
  rbac:
    serviceAccount: {annotations: {role: reader}, automountServiceAccountToken: false}
    clusterRole: {extraResources: [{apiGroups: [example.com], resources: [widgets]}]}
  container:
    image: {registry: mirror.test, repository: own/webhook, tag: 7}
    extraArgs: {v: 6, maxAPICallResponseLength: 30000000}
    resources: {limits: {memory: 1Gi}}
    securityContext: {runAsUser: null}
    lifecycle: {preStop: {sleep: {seconds: 5}}}
