# Values of Kyverno's chart that Kanon has no use for, by the reason. The install notes name those
# that a release sets. `*` stands for each controller, and a feature for its `featuresOverride` too.
The chart has no hook Jobs, test Pods or init container:
  - admissionController.initContainer
  - cleanupJobs
  - crds.migration
  - global.templating
  - policyReportsCleanup
  - test
  - upgrade
  - webhooksCleanup
The webhook admits cleanup policies, so the cleanup controller has no Service or certificate:
  - cleanupController.certManager
  - cleanupController.createSelfSignedCert
  - cleanupController.service
  - cleanupController.tlsKeyAlgorithm
Only the metrics port is open beside the webhook's:
  - "*Controller.profiling"
  - "*Controller.server"
  - features.controllerRuntimeMetrics
The controllers follow changes by watches, and wait for a kind that is not served yet:
  - "*Controller.crdWatcher"
  - "*Controller.resyncPeriod"
  - global.crdWatcher
  - global.resyncPeriod
  - reportsController.sanityChecks
  - reportsServer.readinessTimeout
  - reportsServer.waitForReady
ConfigMaps are always cached, and context entries always loaded on first use:
  - features.configMapCaching
  - features.deferredLoading
Sigstore's trusted root is held in memory:
  - "*Controller.sigstoreVolume"
  - "*Controller.tufRootMountPath"
ClusterPolicies and the other kyverno.io kinds stay in force:
  - features.blockLegacyPolicyAPIs
Every supported Kubernetes serves policy/v1:
  - apiVersionOverride
global.image.registry says where Kanon's images lie:
  - "*Controller.image.defaultRegistry"
  - admissionController.container.image.defaultRegistry
