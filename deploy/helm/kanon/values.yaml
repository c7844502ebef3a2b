# The keys are those of Kyverno's chart, so that an existing values file carries over.

# In place of `kyverno` in the names of all objects. Some then begin with the release's name too.
nameOverride: ""
# The same for all but the Deployments and accounts: the webhook's Service, the roles, the ConfigMaps.
fullnameOverride: ""
# Install somewhere else than the release's namespace.
namespaceOverride: ""
# Labels for every object.
customLabels: {}

global:
  image:
    # The registry and path under which the four images lie. Without one, the nodes must hold them.
    registry: ""
  # Secrets with which the nodes pull those images.
  imagePullSecrets: []
  # For each controller that has none of its own.
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  priorityClassName: ""
  # Added to each controller's own.
  extraEnvVars: []
  # PEM roots that replace the image's, for private registries and services: as text, or as a volume
  # source that holds a file.
  caCertificates:
    data: ""
    volume: {}

crds:
  # The CRDs upgrade with the release and stay when it is removed.
  install: true
  annotations: {}
  customLabels: {}
  # Leave single CRDs out, such as `wgpolicyk8s: {policyreports: false}`.
  groups: {}
  reportsServer:
    # The same as reportsServer.enabled.
    enabled: false

reportsServer:
  # An aggregated API server, installed apart from this chart, serves the reports: leave their CRDs out.
  enabled: false

openreports:
  # Write openreports.io reports instead of wgpolicyk8s.io ones.
  enabled: false
  # When unset, their CRDs are installed if such reports are written.
  installCrds: null

# Secrets in Kanon's namespace with which policies read registries: existing ones by name, and new
# ones as `name: {registry, username, password}`.
existingImagePullSecrets: []
imagePullSecrets: {}

# Rights for guests, the other clusters that Kanon serves. `kanon clusters add` needs neither.
guests:
  # Secrets that `kanon.io/kubeconfig-from` may name, for all controllers to read. `NAMESPACE/NAME` is
  # one of them, and `NAMESPACE` alone every Secret there.
  kubeconfigSecrets: []
  # The guests whose own Secrets the cleanup controller may read, so that it can delete in them.
  cleanup: []

# The token that the services which policies call get. Its audience must not be the API server's.
apiCallToken:
  audience: kyverno-svc.kyverno.io
  expirationSeconds: 3600

# The `kyverno` ConfigMap. Controllers reload it as it changes.
config:
  create: true
  name: ""
  # Keep it when the release is removed.
  preserve: true
  annotations: {}
  defaultRegistry: docker.io
  enableDefaultRegistryMutation: true
  # Requesters to whom no policy applies. A leading `!` includes one again.
  excludeGroups: [system:nodes]
  excludeUsernames: []
  excludeRoles: []
  excludeClusterRoles: []
  generateSuccessEvents: false
  successEventActions: ""
  # Keep Kanon's namespace out of the webhooks, so that Kanon can always be started.
  excludeKyvernoNamespace: true
  # [kind,namespace,name] triples to which no policy applies. Kanon's own roles are added.
  resourceFilters:
    - "[Event,*,*]"
    - "[*/*,kube-system,*]"
    - "[*/*,kube-public,*]"
    - "[*/*,kube-node-lease,*]"
    - "[Node,*,*]"
    - "[Node/*,*,*]"
    - "[APIService,*,*]"
    - "[APIService/*,*,*]"
    - "[TokenReview,*,*]"
    - "[SubjectAccessReview,*,*]"
    - "[SelfSubjectAccessReview,*,*]"
    - "[Binding,*,*]"
    - "[Pod/binding,*,*]"
    - "[ReplicaSet,*,*]"
    - "[ReplicaSet/*,*,*]"
    - "[EphemeralReport,*,*]"
    - "[ClusterEphemeralReport,*,*]"
  # Add to that list, or take from it: whole triples, or every triple of a namespace.
  resourceFiltersInclude: []
  resourceFiltersExclude: []
  resourceFiltersIncludeNamespaces: []
  resourceFiltersExcludeNamespaces: []
  # namespaceSelector and objectSelector of the resource webhooks.
  webhooks:
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system]
  webhookAnnotations:
    admissions.enforcer/disabled: "true"
  webhookLabels: {}
  matchConditions: []
  updateRequestThreshold: 1000
  # Bytes that a rule's context may hold; 2 MiB when empty.
  maxContextSize: ""

# The `kyverno-metrics` ConfigMap.
metricsConfig:
  create: true
  name: ""
  annotations: {}
  namespaces:
    include: []
    exclude: []
  metricsRefreshInterval: ""
  bucketBoundaries: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 20, 25, 30]
  # By metric: enabled, disabledLabelDimensions, bucketBoundaries.
  metricsExposure:
    kyverno_admission_requests_total: &withoutNamespace
      disabledLabelDimensions: [resource_namespace]
    kyverno_admission_review_duration_seconds: *withoutNamespace
    kyverno_policy_results_total: &withoutNamespaces
      disabledLabelDimensions: [resource_namespace, policy_namespace]
    kyverno_policy_rule_info_total: *withoutNamespaces
    kyverno_cleanup_controller_deletedobjects_total: *withoutNamespaces
    kyverno_deleting_controller_deletedobjects_total: *withoutNamespaces
    kyverno_policy_execution_duration_seconds:
      disabledLabelDimensions: [resource_namespace, resource_request_operation]

# Each becomes a flag of the controllers that it concerns. A controller's `featuresOverride` takes
# the same keys.
features:
  admissionReports:
    enabled: true
    # The most EphemeralReports that may be stored; 10,000 when unset.
    backPressureThreshold: null
  aggregateReports:
    enabled: true
  policyReports:
    enabled: true
  validatingAdmissionPolicyReports:
    enabled: true
  mutatingAdmissionPolicyReports:
    enabled: false
  reporting:
    validate: true
    mutate: true
    mutateExisting: true
    imageVerify: true
    generate: true
    # The outcomes to report, such as `fail: true`; all when empty.
    allowedResults: {}
  autoUpdateWebhooks:
    enabled: true
  backgroundScan:
    enabled: true
    backgroundScanInterval: 1h
    # Workers beside the ten that both scan and write reports.
    backgroundScanWorkers: 0
    skipResourceFilters: true
  dumpPatches:
    enabled: false
  dumpPayload:
    enabled: false
  enforceNatively:
    # Keeps native twins of all Enforce rules, which hold while Kanon is down.
    enabled: false
  excludeBootstrapResources:
    # Keeps Nodes and CertificateSigningRequests away from webhooks that fail closed.
    enabled: false
  forceFailurePolicyIgnore:
    enabled: false
  generateValidatingAdmissionPolicy:
    enabled: true
  generateMutatingAdmissionPolicy:
    enabled: false
  globalContext:
    # 0 for no limit but the one in bytes.
    maxGlobalContextEntries: 0
    maxApiCallResponseLength: 2000000
    apiCallTimeout: 30s
  logging:
    format: text
    verbosity: 2
  omitEvents:
    eventTypes: [PolicyApplied, PolicySkipped]
  policyExceptions:
    # Lets the exceptions of `namespace` count against every policy. Tenants' need only a policy's annotation.
    enabled: false
    # The one namespace whose exceptions count everywhere, or "*" for all.
    namespace: ""
  protectManagedResources:
    enabled: false
  registryClient:
    allowInsecure: false
    # Where cluster-wide policies get logins. A cloud's is used only for that cloud's own registries.
    credentialHelpers: [default, google, amazon, azure, github]
  tuf:
    # Trusts the Sigstore instance of your own TUF repository, in place of the public one.
    enabled: false
    # That repository, or without `enabled` a mirror of the public one.
    mirror: ""
    # How old the trusted root may be before it is refreshed; 0s for never. Empty for 1h.
    refreshInterval: ""
    # The repository's root.json: as a file or URL, or itself.
    root: ""
    rootRaw: ""
  ttlController:
    reconciliationInterval: 10m

# Roles that let a cluster's `admin` and `view` users manage and read policies and reports.
rbac:
  roles:
    aggregate:
      admin: true
      view: true

grafana:
  # A dashboard, in a ConfigMap for Grafana's sidecar.
  enabled: false
  configMapName: '{{ include "kyverno.fullname" . }}-grafana'
  namespace: ""
  annotations: {}
  labels:
    grafana_dashboard: "1"
  grafanaDashboard:
    # Also hand it to the Grafana operator's instances with these labels.
    create: false
    matchLabels: {dashboards: grafana}
    folder: kyverno
    allowCrossNamespaceImport: true

prometheusRule:
  # Alerts, for the Prometheus operator.
  enabled: false
  namespace: ""
  additionalLabels: {}
  additionalAnnotations: {}
  # Rule groups of your own, beside Kanon's.
  spec: []

backgroundController: &controller
  enabled: true
  # One when unset, and then left to whoever scales the Deployment.
  replicas: null
  image: &image
    # global.image.registry, the binary's name and the chart's appVersion when empty.
    registry: ""
    repository: ""
    tag: ""
    pullPolicy: IfNotPresent
  imagePullSecrets: []
  # Flags by name, without dashes. They win over those that `features` sets.
  extraArgs: {}
  extraEnvVars: []
  featuresOverride: {}
  # In place of global.caCertificates.
  caCertificates:
    data: ""
    volume: {}
  resources:
    requests: {cpu: 50m, memory: 32Mi}
    limits: {memory: 128Mi}
  rbac:
    create: true
    # Bind the built-in `view` role, so that policies can look up most kinds.
    createViewRoleBinding: true
    viewRoleName: view
    serviceAccount: &serviceAccount
      name: ""
      annotations: {}
      # When false, the Pod projects its token itself, as set below.
      automountServiceAccountToken: true
      projectedServiceAccountToken:
        # The API server's when empty.
        audience: ""
        expirationSeconds: 3600
    coreClusterRole:
      # What generate and mutate-existing rules may write without further grants.
      extraResources:
        - apiGroups: [networking.k8s.io]
          resources: [ingresses, ingressclasses, networkpolicies]
          verbs: &write [get, list, watch, create, update, patch, delete]
        - apiGroups: [rbac.authorization.k8s.io]
          resources: [roles, rolebindings]
          verbs: *write
        - apiGroups: [""]
          resources: [configmaps, resourcequotas, limitranges]
          verbs: *write
        - apiGroups: [resource.k8s.io]
          resources: [resourceclaims, resourceclaimtemplates]
          verbs: *write
    clusterRole: &noRules
      # Further rules. One without verbs grants get, list and watch.
      extraResources: []
  labels: {}
  annotations: {}
  podAnnotations: {}
  podLabels: {}
  revisionHistoryLimit: 10
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 40%}
  priorityClassName: ""
  # Give the controller's requests to the API server a priority level of their own.
  apiPriorityAndFairness: false
  priorityLevelConfigurationSpec:
    type: Limited
    limited:
      nominalConcurrencyShares: 100
      limitResponse: {type: Queue}
  hostNetwork: false
  dnsPolicy: ClusterFirst
  dnsConfig: {}
  nodeSelector: {}
  tolerations: []
  topologySpreadConstraints: []
  # Prefer a node for each replica, unless podAntiAffinity says otherwise.
  antiAffinity:
    enabled: true
  podAntiAffinity: {}
  podAffinity: {}
  nodeAffinity: {}
  podSecurityContext: {}
  securityContext: &securityContext
    runAsUser: 65534
    runAsGroup: 65534
    runAsNonRoot: true
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]
    seccompProfile:
      type: RuntimeDefault
  # The chart sets each probe's httpGet, in place of yours, unless the probe has another handler.
  startupProbe: {periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 60}
  livenessProbe: {periodSeconds: 30, timeoutSeconds: 5, failureThreshold: 2}
  readinessProbe: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 6}
  lifecycle: {}
  extraVolumes: []
  extraVolumeMounts: []
  extraContainers: []
  extraInitContainers: []
  # Made without asking when there are several replicas.
  podDisruptionBudget:
    enabled: false
    minAvailable: 1
    maxUnavailable: null
  networkPolicy:
    enabled: false
    # Peers that may connect; anyone when empty.
    ingressFrom: []
  metering:
    disabled: false
    # prometheus, or grpc for an OpenTelemetry collector.
    config: prometheus
    port: 8000
    collector: ""
    creds: ""
    # Serve metrics over TLS, under a certificate that the chart makes.
    secure: false
    # RSA, ECDSA or Ed25519.
    tlsKeyAlgorithm: ECDSA
  tracing:
    enabled: false
    address: ""
    port: 4317
    creds: ""
  metricsService:
    create: true
    port: 8000
    type: ClusterIP
    nodePort: null
    annotations: {}
    trafficDistribution: ""
  serviceMonitor:
    enabled: false
    namespace: ""
    additionalLabels: {}
    additionalAnnotations: {}
    # Scrape over TLS, which metering.secure or a sidecar offers.
    secure: false
    tlsConfig: {}
    interval: 30s
    scrapeTimeout: 25s
    relabelings: []
    metricRelabelings: []

reportsController:
  <<: *controller
  enabled: true
  rbac: &readerRbac
    create: true
    createViewRoleBinding: true
    viewRoleName: view
    serviceAccount: *serviceAccount
    coreClusterRole: *noRules
    clusterRole: *noRules

cleanupController:
  <<: *controller
  enabled: true
  # It may delete nothing until clusterRole.extraResources, or an aggregated role, allows it.
  rbac:
    <<: *readerRbac
    createViewRoleBinding: false

admissionController:
  <<: *controller
  enabled: true
  rbac: *readerRbac
  # As in Kyverno's chart, the container's settings lie one level down.
  image: {}
  resources: {}
  securityContext: {}
  container:
    image: *image
    extraArgs: {}
    extraEnvVars: []
    resources:
      requests: {cpu: 100m, memory: 64Mi}
      limits: {memory: 384Mi}
    securityContext: *securityContext
    lifecycle: {}
  # A HorizontalPodAutoscaler, in place of `replicas`.
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 10
    targetCPUUtilizationPercentage: 80
    targetMemoryUtilizationPercentage: null
    behavior: {}
  webhookServer:
    port: 9443
  # For an API server that presents a client certificate to webhooks: its authorities as PEM, and the common or DNS names that it may have.
  clientCertificate:
    caBundle: ""
    names: []
  service:
    port: 443
    type: ClusterIP
    nodePort: null
    annotations: {}
    trafficDistribution: ""
  # RSA, ECDSA or Ed25519.
  tlsKeyAlgorithm: RSA
  # Have Helm make the first certificates, with RSA keys. The webhook renews them.
  createSelfSignedCert: false
  # Have cert-manager issue the webhook's certificate. Otherwise the webhook issues its own.
  certManager:
    enabled: false
    # Without one, the chart makes a self-signed issuer.
    issuerRef: {}
    # When false, issuerRef must name one. When set at all, its kind is ClusterIssuer by default.
    createSelfSignedIssuer: null
    algorithm: RSA
    size: 2048
    ca: {duration: 87600h, renewBefore: 720h}
    tls: {duration: 8760h, renewBefore: 720h}
