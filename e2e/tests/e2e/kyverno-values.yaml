# Every value of Kyverno's chart, as of v1.19 and v1.20, with a sample that is not its default.
# A group has what is expected of its `values`, the paths `under` which each lies, and the values
# that are `given` so that these can show. TEXT and NUMBER stand for what no other sample has.
- expect: honoured
  values:
    nameOverride: TEXT
    fullnameOverride: TEXT
    namespaceOverride: TEXT
    customLabels: {a: TEXT}
    apiCallToken.audience: TEXT
    apiCallToken.expirationSeconds: NUMBER
    existingImagePullSecrets: [TEXT]
    imagePullSecrets: {login: {registry: r, username: u, password: p}}
    global.image.registry: TEXT
    global.imagePullSecrets: [name: TEXT]
    global.caCertificates.data: TEXT
    global.priorityClassName: TEXT
    global.extraEnvVars: [name: TEXT]
    global.nodeSelector: {a: TEXT}
    global.tolerations: [key: TEXT]
    rbac.roles.aggregate.admin: false
    rbac.roles.aggregate.view: false
    openreports.enabled: true
    grafana.enabled: true
    prometheusRule.enabled: true
- expect: honoured
  values:
    global.caCertificates.volume: {hostPath: {path: TEXT}}
- expect: honoured
  given: {crds.install: true}
  values:
    crds.install: false
    crds.annotations: {a: TEXT}
    crds.customLabels: {a: TEXT}
    crds.groups.kyverno: {policies: false}
    crds.groups.policies: {deletingpolicies: false}
    crds.groups.reports: {ephemeralreports: false}
    crds.groups.wgpolicyk8s: {policyreports: false}
    crds.reportsServer.enabled: true
    reportsServer.enabled: true
    openreports.installCrds: true
- expect: honoured
  under: [config]
  values:
    create: false
    preserve: false
    name: TEXT
    annotations: {a: TEXT}
    enableDefaultRegistryMutation: false
    defaultRegistry: TEXT
    excludeGroups: [TEXT]
    excludeUsernames: [TEXT]
    excludeRoles: [TEXT]
    excludeClusterRoles: [TEXT]
    generateSuccessEvents: true
    successEventActions: TEXT
    maxContextSize: NUMBER
    resourceFilters: [TEXT]
    updateRequestThreshold: NUMBER
    webhooks: {objectSelector: {matchLabels: {a: TEXT}}}
    webhookAnnotations: {a: TEXT}
    webhookLabels: {a: TEXT}
    matchConditions: [name: TEXT]
    excludeKyvernoNamespace: false
    resourceFiltersExcludeNamespaces: [kube-system]
    resourceFiltersExclude: ["[Event,*,*]"]
    resourceFiltersIncludeNamespaces: [TEXT]
    resourceFiltersInclude: [TEXT]
- expect: honoured
  under: [metricsConfig]
  values:
    create: false
    name: TEXT
    annotations: {a: TEXT}
    namespaces.include: [TEXT]
    namespaces.exclude: [TEXT]
    metricsRefreshInterval: TEXT
    bucketBoundaries: [NUMBER]
    metricsExposure: {a: {disabledLabelDimensions: [TEXT]}}
- expect: honoured
  under: [features]
  values:
    admissionReports.enabled: false
    aggregateReports.enabled: false
    policyReports.enabled: false
    validatingAdmissionPolicyReports.enabled: false
    mutatingAdmissionPolicyReports.enabled: true
    reporting.validate: false
    reporting.mutate: false
    reporting.mutateExisting: false
    reporting.imageVerify: false
    reporting.generate: false
    autoUpdateWebhooks.enabled: false
    excludeBootstrapResources.enabled: true
    backgroundScan.enabled: false
    backgroundScan.backgroundScanInterval: TEXT
    backgroundScan.skipResourceFilters: false
    dumpPayload.enabled: true
    dumpPatches.enabled: true
    forceFailurePolicyIgnore.enabled: true
    generateValidatingAdmissionPolicy.enabled: false
    generateMutatingAdmissionPolicy.enabled: true
    globalContext.maxApiCallResponseLength: NUMBER
    globalContext.apiCallTimeout: TEXT
    logging.format: json
    logging.verbosity: NUMBER
    omitEvents.eventTypes: [TEXT]
    policyExceptions.enabled: true
    policyExceptions.namespace: TEXT
    protectManagedResources.enabled: true
    registryClient.allowInsecure: true
    registryClient.credentialHelpers: [TEXT]
    ttlController.reconciliationInterval: TEXT
    tuf.enabled: true
    tuf.root: TEXT
    tuf.rootRaw: TEXT
    tuf.mirror: TEXT
- expect: honoured
  given: {grafana.enabled: true, grafana.grafanaDashboard.create: true, prometheusRule.enabled: true}
  values:
    grafana.configMapName: TEXT
    grafana.namespace: TEXT
    grafana.annotations: {a: TEXT}
    grafana.labels: {a: TEXT}
    grafana.grafanaDashboard.create: false
    grafana.grafanaDashboard.folder: TEXT
    grafana.grafanaDashboard.allowCrossNamespaceImport: false
    grafana.grafanaDashboard.matchLabels: {a: TEXT}
    prometheusRule.namespace: TEXT
    prometheusRule.additionalAnnotations: {a: TEXT}
    prometheusRule.additionalLabels: {a: TEXT}
    prometheusRule.spec: [name: TEXT]
- expect: honoured
  under: &controllers [admissionController, backgroundController, cleanupController, reportsController]
  given:
    metricsService.type: LoadBalancer
    networkPolicy.enabled: true
    podDisruptionBudget.enabled: true
    rbac.createViewRoleBinding: true
    rbac.serviceAccount.automountServiceAccountToken: false
    serviceMonitor.enabled: true
    serviceMonitor.secure: true
    tracing.enabled: true
  values:
    enabled: false
    featuresOverride: {logging: {verbosity: NUMBER}}
    rbac.create: false
    rbac.createViewRoleBinding: false
    rbac.viewRoleName: TEXT
    rbac.serviceAccount.name: TEXT
    rbac.serviceAccount.annotations: {a: TEXT}
    rbac.serviceAccount.automountServiceAccountToken: true
    rbac.serviceAccount.projectedServiceAccountToken.audience: TEXT
    rbac.serviceAccount.projectedServiceAccountToken.expirationSeconds: NUMBER
    rbac.coreClusterRole.extraResources: [resources: [TEXT]]
    rbac.clusterRole.extraResources: [resources: [TEXT]]
    replicas: NUMBER
    revisionHistoryLimit: NUMBER
    labels: {a: TEXT}
    annotations: {a: TEXT}
    podLabels: {a: TEXT}
    podAnnotations: {a: TEXT}
    updateStrategy: {rollingUpdate: {maxSurge: NUMBER}}
    priorityClassName: TEXT
    hostNetwork: true
    dnsPolicy: TEXT
    dnsConfig: {searches: [TEXT]}
    startupProbe: {periodSeconds: NUMBER}
    livenessProbe: {periodSeconds: NUMBER}
    readinessProbe: {periodSeconds: NUMBER}
    nodeSelector: {a: TEXT}
    tolerations: [key: TEXT]
    antiAffinity.enabled: false
    podAntiAffinity: {a: TEXT}
    podAffinity: {a: TEXT}
    nodeAffinity: {a: TEXT}
    topologySpreadConstraints: [topologyKey: TEXT]
    podSecurityContext: {fsGroup: NUMBER}
    podDisruptionBudget.enabled: false
    podDisruptionBudget.minAvailable: NUMBER
    podDisruptionBudget.unhealthyPodEvictionPolicy: TEXT
    caCertificates.data: TEXT
    imagePullSecrets: [name: TEXT]
    extraVolumes: [name: TEXT]
    extraVolumeMounts: [name: TEXT]
    metricsService.create: false
    metricsService.port: NUMBER
    metricsService.type: NodePort
    metricsService.nodePort: NUMBER
    metricsService.annotations: {a: TEXT}
    metricsService.trafficDistribution: TEXT
    networkPolicy.enabled: false
    networkPolicy.ingressFrom: [ipBlock: {cidr: TEXT}]
    serviceMonitor.enabled: false
    serviceMonitor.additionalAnnotations: {a: TEXT}
    serviceMonitor.additionalLabels: {a: TEXT}
    serviceMonitor.namespace: TEXT
    serviceMonitor.interval: TEXT
    serviceMonitor.scrapeTimeout: TEXT
    serviceMonitor.secure: false
    serviceMonitor.tlsConfig: {serverName: TEXT}
    serviceMonitor.relabelings: [action: TEXT]
    serviceMonitor.metricRelabelings: [action: TEXT]
    tracing.enabled: false
    tracing.address: TEXT
    tracing.port: NUMBER
    tracing.creds: TEXT
    metering.disabled: true
    metering.config: grpc
    metering.port: NUMBER
    metering.collector: TEXT
    metering.creds: TEXT
- expect: honoured
  under: *controllers
  given: {podDisruptionBudget.enabled: true}
  values:
    podDisruptionBudget.maxUnavailable: NUMBER
    caCertificates.volume: {hostPath: {path: TEXT}}
- expect: honoured
  under: [admissionController.container, backgroundController, cleanupController, reportsController]
  values:
    image.registry: TEXT
    image.repository: TEXT
    image.tag: TEXT
    image.pullPolicy: Always
    resources.limits: {memory: NUMBER}
    resources.requests: {memory: NUMBER}
    securityContext: {runAsUser: NUMBER}
    lifecycle: {preStop: {sleep: {seconds: NUMBER}}}
    extraArgs: {a: TEXT}
    extraEnvVars: [name: TEXT]
- expect: honoured
  under: [admissionController, reportsController]
  given: {apiPriorityAndFairness: true}
  values:
    apiPriorityAndFairness: false
    priorityLevelConfigurationSpec: {limited: {nominalConcurrencyShares: NUMBER}}
- expect: honoured
  under: [admissionController]
  given: {autoscaling.enabled: true, service.type: LoadBalancer}
  values:
    autoscaling.enabled: false
    autoscaling.minReplicas: NUMBER
    autoscaling.maxReplicas: NUMBER
    autoscaling.targetCPUUtilizationPercentage: NUMBER
    autoscaling.targetMemoryUtilizationPercentage: NUMBER
    autoscaling.behavior: {scaleUp: {selectPolicy: TEXT}}
    featuresOverride.admissionReports.backPressureThreshold: NUMBER
    createSelfSignedCert: true
    tlsKeyAlgorithm: ECDSA
    webhookServer.port: NUMBER
    extraInitContainers: [name: TEXT]
    extraContainers: [name: TEXT]
    service.port: NUMBER
    service.type: NodePort
    service.nodePort: NUMBER
    service.annotations: {a: TEXT}
    service.trafficDistribution: TEXT
- expect: honoured
  under: [admissionController.certManager]
  given: {enabled: true, createSelfSignedIssuer: false, issuerRef.name: ours}
  values:
    enabled: false
    createSelfSignedIssuer: null
    issuerRef.name: TEXT
    issuerRef.kind: TEXT
    issuerRef.group: TEXT
    algorithm: ECDSA
    size: NUMBER
    ca.duration: TEXT
    ca.renewBefore: TEXT
    tls.duration: TEXT
    tls.renewBefore: TEXT

- expect: honoured
  under: *controllers
  values: {metering.secure: true}
- expect: honoured
  under: *controllers
  given: {metering.secure: true}
  values: {metering.tlsKeyAlgorithm: Ed25519}
- expect: honoured
  under: [features]
  values:
    backgroundScan.backgroundScanWorkers: NUMBER
    globalContext.maxGlobalContextEntries: NUMBER

- expect: refused
  values:
    admissionController.container.image: {registry: mirror.test, repository: kyverno/kyverno}
    backgroundController.image: {repository: mirror.test/kyverno/background-controller}
    cleanupController.image: {registry: mirror.test, tag: v1.19.0}
    reportsController.image: {registry: mirror.test, repository: kyverno-reports-controller-fips}
    global.image.registry: reg.kyverno.io
    apiCallToken.audience: ""
- expect: refused
  given: {admissionController.certManager.enabled: true, reports-server.replicaCount: 2}
  values:
    admissionController.certManager.createSelfSignedIssuer: false
    reportsServer.enabled: true

- expect: moot
  values:
    admissionController.container.image: {registry: ghcr.io, repository: kyverno/kyverno}
    backgroundController.image: {tag: v1.19.0}
    cleanupController.image: {registry: reg.kyverno.io}
    reportsController.image: {repository: ghcr.io/kyverno/reports-controller, tag: latest}
- expect: moot
  under: [admissionController.container, backgroundController, cleanupController, reportsController]
  values: {image.defaultRegistry: TEXT}
- expect: moot
  under: *controllers
  values:
    resyncPeriod: TEXT
    crdWatcher: true
    tufRootMountPath: TEXT
    sigstoreVolume: {emptyDir: {medium: TEXT}}
    server.port: NUMBER
    profiling.enabled: true
    profiling.port: NUMBER
    profiling.serviceType: NodePort
    profiling.nodePort: NUMBER
- expect: moot
  under: [features, reportsController.featuresOverride]
  values:
    blockLegacyPolicyAPIs.enabled: false
    configMapCaching.enabled: false
    controllerRuntimeMetrics.bindAddress: TEXT
    deferredLoading.enabled: false
- expect: moot
  under: [cleanupController]
  values:
    createSelfSignedCert: true
    tlsKeyAlgorithm: ECDSA
    certManager: {enabled: true, createSelfSignedIssuer: false, issuerRef: {name: TEXT}, algorithm: ECDSA, size: 256, ca: {duration: 1h}, tls: {duration: 1h}}
    service: {port: NUMBER, type: NodePort, nodePort: NUMBER, annotations: {a: TEXT}, trafficDistribution: TEXT}
- expect: moot
  under: [admissionController.initContainer, crds.migration, test, upgrade.legacyPolicyCheck, webhooksCleanup]
  values:
    enabled: false
    image: {registry: TEXT, defaultRegistry: TEXT, repository: TEXT, tag: TEXT, pullPolicy: Always}
    imagePullSecrets: [name: TEXT]
    extraArgs: {a: TEXT}
    extraEnvVars: [name: TEXT]
    resources: {limits: {memory: NUMBER}}
    podResources: {limits: {memory: NUMBER}}
    securityContext: {runAsUser: NUMBER}
    podSecurityContext: {fsGroup: NUMBER}
    nodeSelector: {a: TEXT}
    tolerations: [key: TEXT]
    podAntiAffinity: {a: TEXT}
    podAffinity: {a: TEXT}
    nodeAffinity: {a: TEXT}
    podLabels: {a: TEXT}
    podAnnotations: {a: TEXT}
    serviceAccount: {automountServiceAccountToken: false, projectedServiceAccountToken: {audience: TEXT}}
- expect: moot
  values:
    apiVersionOverride.podDisruptionBudget: TEXT
    global.crdWatcher: true
    global.resyncPeriod: TEXT
    global.templating: {enabled: true}
    reportsController.sanityChecks: false
    reportsServer.readinessTimeout: TEXT
    reportsServer.waitForReady: false
    test.sleep: NUMBER
    test.automountServiceAccountToken: false
    test.projectedServiceAccountToken: {audience: TEXT}
    upgrade.allowLegacyPolicies: true
    upgrade.fromV2: true
