# Written by `cargo regenerate`. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: kyverno
    app.kubernetes.io/part-of: kyverno
    app.kubernetes.io/version: "0.1.0"
  name: kyverno-admission-controller
  namespace: kyverno
---
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      rbac.kyverno.io/aggregate-to-admission-controller: "true"
  - matchLabels:
      app.kubernetes.io/component: admission-controller
      app.kubernetes.io/instance: kyverno
      app.kubernetes.io/part-of: kyverno
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: kyverno
    app.kubernetes.io/part-of: kyverno
    app.kubernetes.io/version: "0.1.0"
  name: kyverno:admission-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: kyverno
    app.kubernetes.io/part-of: kyverno
    app.kubernetes.io/version: "0.1.0"
  name: kyverno:admission-controller:core
rules:
- apiGroups:
  - kyverno.io
  resources:
  - clusterpolicies
  - policies
  - clustercleanuppolicies
  - cleanuppolicies
  - policyexceptions
  - globalcontextentries
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - policies.kyverno.io
  resources:
  - deletingpolicies
  - generatingpolicies
  - imagevalidatingpolicies
  - mutatingpolicies
  - namespaceddeletingpolicies
  - namespacedgeneratingpolicies
  - namespacedimagevalidatingpolicies
  - namespacedmutatingpolicies
  - namespacedvalidatingpolicies
  - policyexceptions
  - validatingpolicies
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  - configmaps
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiregistration.k8s.io
  resources:
  - apiservices
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  - clusterrolebindings
  - roles
  - clusterroles
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kyverno.io
  resources:
  - clusterpolicies/status
  - policies/status
  - policyexceptions/status
  - globalcontextentries/status
  verbs:
  - get
  - update
  - patch
- apiGroups:
  - policies.kyverno.io
  resources:
  - deletingpolicies/status
  - generatingpolicies/status
  - imagevalidatingpolicies/status
  - mutatingpolicies/status
  - namespaceddeletingpolicies/status
  - namespacedgeneratingpolicies/status
  - namespacedimagevalidatingpolicies/status
  - namespacedmutatingpolicies/status
  - namespacedvalidatingpolicies/status
  - policyexceptions/status
  - validatingpolicies/status
  verbs:
  - get
  - update
  - patch
- apiGroups:
  - reports.kyverno.io
  resources:
  - ephemeralreports
  - clusterephemeralreports
  verbs:
  - get
  - list
  - create
  - update
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: kyverno
    app.kubernetes.io/part-of: kyverno
    app.kubernetes.io/version: "0.1.0"
  name: kyverno:admission-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kyverno:admission-controller
subjects:
- kind: ServiceAccount
  name: kyverno-admission-controller
  namespace: kyverno
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: kyverno
    app.kubernetes.io/part-of: kyverno
    app.kubernetes.io/version: "0.1.0"
  name: kyverno:admission-controller:view
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: view
subjects:
- kind: ServiceAccount
  name: kyverno-admission-controller
  namespace: kyverno
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: kyverno
    app.kubernetes.io/part-of: kyverno
    app.kubernetes.io/version: "0.1.0"
  name: kyverno:admission-controller
  namespace: kyverno
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - kyverno.io
  resources:
  - updaterequests
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: kyverno
    app.kubernetes.io/part-of: kyverno
    app.kubernetes.io/version: "0.1.0"
  name: kyverno:admission-controller
  namespace: kyverno
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kyverno:admission-controller
subjects:
- kind: ServiceAccount
  name: kyverno-admission-controller
  namespace: kyverno
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: kyverno
    app.kubernetes.io/part-of: kyverno
    app.kubernetes.io/version: "0.1.0"
  name: kyverno-svc
  namespace: kyverno
spec:
  ports:
  - appProtocol: https
    name: https
    port: 443
    protocol: TCP
    targetPort: https
  selector:
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: kyverno
    app.kubernetes.io/part-of: kyverno
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: kyverno
    app.kubernetes.io/part-of: kyverno
    app.kubernetes.io/version: "0.1.0"
  name: kyverno-svc-metrics
  namespace: kyverno
spec:
  ports:
  - name: metrics-port
    port: 8000
    protocol: TCP
    targetPort: metrics-port
  selector:
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: kyverno
    app.kubernetes.io/part-of: kyverno
  type: ClusterIP
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: kyverno
    app.kubernetes.io/part-of: kyverno
    app.kubernetes.io/version: "0.1.0"
  name: kyverno-admission-controller
  namespace: kyverno
spec:
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app.kubernetes.io/component: admission-controller
      app.kubernetes.io/instance: kyverno
      app.kubernetes.io/part-of: kyverno
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 40%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/component: admission-controller
        app.kubernetes.io/instance: kyverno
        app.kubernetes.io/part-of: kyverno
        app.kubernetes.io/version: "0.1.0"
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/component: admission-controller
                  app.kubernetes.io/instance: kyverno
                  app.kubernetes.io/part-of: kyverno
              topologyKey: kubernetes.io/hostname
            weight: 1
      containers:
      - args:
        - --admissionReports=true
        - --apiCallTimeout=30s
        - --autoUpdateWebhooks=true
        - --backgroundServiceAccountName=system:serviceaccount:kyverno:kyverno-background-controller
        - --caSecretName=kyverno-svc.kyverno.svc.kyverno-tls-ca
        - --cleanupServiceAccountName=system:serviceaccount:kyverno:kyverno-cleanup-controller
        - --disableMetrics=false
        - --enablePolicyException=false
        - --enableReporting=generate,imageVerify,mutate,mutateExisting,validate
        - --forceFailurePolicyIgnore=false
        - --generateValidatingAdmissionPolicy=true
        - --loggingFormat=text
        - --maxAPICallResponseLength=2000000
        - --metricsPort=8000
        - --omitEvents=PolicyApplied,PolicySkipped
        - --otelConfig=prometheus
        - --registryCredentialHelpers=default,google,amazon,azure,github
        - --reportsServiceAccountName=system:serviceaccount:kyverno:kyverno-reports-controller
        - --servicePort=443
        - --tlsKeyAlgorithm=RSA
        - --tlsSecretName=kyverno-svc.kyverno.svc.kyverno-tls-pair
        - --v=2
        - --webhookServerPort=9443
        env:
        - name: KYVERNO_NAMESPACE
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
        - name: KYVERNO_POD_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.name
        - name: KYVERNO_SERVICEACCOUNT_NAME
          value: kyverno-admission-controller
        - name: KYVERNO_DEPLOYMENT
          value: kyverno-admission-controller
        - name: KYVERNO_ROLE_NAME
          value: kyverno:admission-controller
        - name: INIT_CONFIG
          value: kyverno
        - name: METRICS_CONFIG
          value: kyverno-metrics
        - name: KYVERNO_SVC
          value: kyverno-svc
        image: kanon-webhook:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 2
          httpGet:
            path: /health/liveness
            port: https
            scheme: HTTPS
          periodSeconds: 30
          timeoutSeconds: 5
        name: kyverno
        ports:
        - containerPort: 9443
          name: https
          protocol: TCP
        - containerPort: 8000
          name: metrics-port
          protocol: TCP
        readinessProbe:
          failureThreshold: 6
          httpGet:
            path: /health/readiness
            port: https
            scheme: HTTPS
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            memory: 384Mi
          requests:
            cpu: 100m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsGroup: 65534
          runAsNonRoot: true
          runAsUser: 65534
          seccompProfile:
            type: RuntimeDefault
        startupProbe:
          failureThreshold: 60
          httpGet:
            path: /health/liveness
            port: https
            scheme: HTTPS
          periodSeconds: 2
          timeoutSeconds: 5
        volumeMounts:
        - mountPath: /var/run/secrets/kyverno/apicall
          name: apicall-token
          readOnly: true
      dnsPolicy: ClusterFirst
      nodeSelector:
        kubernetes.io/os: linux
      serviceAccountName: kyverno-admission-controller
      volumes:
      - name: apicall-token
        projected:
          sources:
          - serviceAccountToken:
              audience: kyverno-svc.kyverno.io
              expirationSeconds: 3600
              path: token
