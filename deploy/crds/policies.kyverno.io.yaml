# Written by `cargo regenerate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policies.kyverno.io
spec:
  group: kyverno.io
  names:
    categories:
    - kyverno
    kind: Policy
    listKind: PolicyList
    plural: policies
    shortNames:
    - pol
    singular: policy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.admission
      name: Admission
      type: boolean
    - jsonPath: .spec.background
      name: Background
      type: boolean
    - jsonPath: .spec..['failureAction','validationFailureAction']
      name: Validate Action
      type: string
    - jsonPath: .status.conditions[?(@.type == "Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.policyStatus
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.failurePolicy
      name: Failure Policy
      priority: 1
      type: string
    - jsonPath: .status.rulecount.validate
      name: Validate
      priority: 1
      type: integer
    - jsonPath: .status.rulecount.mutate
      name: Mutate
      priority: 1
      type: integer
    - jsonPath: .status.rulecount.generate
      name: Generate
      priority: 1
      type: integer
    - jsonPath: .status.rulecount.verifyimages
      name: Verify Images
      priority: 1
      type: integer
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Rules that validate, mutate or generate resources in the policy's own namespace.
        properties:
          apiVersion:
            description: The group and version in which the object is written.
            type: string
          kind:
            description: The object's kind.
            type: string
          metadata:
            type: object
          spec:
            description: The rules and how they are applied.
            properties:
              admission:
                default: true
                description: Whether rules apply to admission requests.
                type: boolean
              applyRules:
                description: Whether to stop after the first rule that applies.
                enum:
                - All
                - One
                type: string
              background:
                default: true
                description: Whether rules apply to stored resources in scans.
                type: boolean
              emitWarning:
                default: false
                description: Whether audited failures and mutations come back to the client as warnings.
                type: boolean
              failurePolicy:
                description: Older place of webhookConfiguration.failurePolicy.
                enum:
                - Fail
                - Ignore
                type: string
              generateExisting:
                description: Default for each rule's generate.generateExisting.
                type: boolean
              generateExistingOnPolicyUpdate:
                description: Older name of generateExisting.
                type: boolean
              mutateExistingOnPolicyUpdate:
                description: Default for each rule's mutate.mutateExistingOnPolicyUpdate.
                type: boolean
              rules:
                description: The rules, applied in order.
                items:
                  description: "One rule: what it matches, and one action."
                  properties:
                    celPreconditions:
                      description: CEL conditions under which a validate.cel rule applies.
                      items:
                        description: MatchCondition represents a condition which must by fulfilled for a request to be sent to a webhook.
                        properties:
                          expression:
                            type: string
                          name:
                            type: string
                        required:
                        - expression
                        - name
                        type: object
                      type: array
                    context:
                      description: Variables and look-ups for the rule's expressions.
                      items:
                        description: A named value, from exactly one source.
                        oneOf:
                        - required:
                          - configMap
                        - required:
                          - apiCall
                        - required:
                          - imageRegistry
                        - required:
                          - variable
                        - required:
                          - globalReference
                        properties:
                          apiCall:
                            description: The reply of the API server or of a service.
                            properties:
                              data:
                                items:
                                  properties:
                                    key:
                                      type: string
                                    value:
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - key
                                  - value
                                  type: object
                                type: array
                              default:
                                x-kubernetes-preserve-unknown-fields: true
                              jmesPath:
                                type: string
                              method:
                                default: GET
                                enum:
                                - GET
                                - POST
                                type: string
                              service:
                                properties:
                                  caBundle:
                                    type: string
                                  headers:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        value:
                                          type: string
                                      required:
                                      - key
                                      - value
                                      type: object
                                    type: array
                                  url:
                                    type: string
                                required:
                                - url
                                type: object
                              urlPath:
                                type: string
                            type: object
                          configMap:
                            description: A ConfigMap.
                            properties:
                              name:
                                type: string
                              namespace:
                                type: string
                            required:
                            - name
                            type: object
                          globalReference:
                            description: The data of a GlobalContextEntry.
                            properties:
                              jmesPath:
                                type: string
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          imageRegistry:
                            description: An image's manifest and configuration.
                            properties:
                              imageRegistryCredentials:
                                properties:
                                  allowInsecureRegistry:
                                    type: boolean
                                  providers:
                                    items:
                                      enum:
                                      - default
                                      - amazon
                                      - azure
                                      - google
                                      - github
                                      type: string
                                    type: array
                                  secrets:
                                    items:
                                      type: string
                                    type: array
                                type: object
                              jmesPath:
                                type: string
                              reference:
                                type: string
                            required:
                            - reference
                            type: object
                          name:
                            description: The name by which expressions read the value.
                            type: string
                          variable:
                            description: A literal or computed value.
                            properties:
                              default:
                                x-kubernetes-preserve-unknown-fields: true
                              jmesPath:
                                type: string
                              value:
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                        required:
                        - name
                        type: object
                      type: array
                    exclude:
                      description: Matched requests and resources that are left alone.
                      not:
                        required:
                        - any
                        - all
                      properties:
                        all:
                          description: Filters that must all hold.
                          items:
                            description: Resources, and who asks for them.
                            properties:
                              clusterRoles:
                                items:
                                  type: string
                                type: array
                              resources:
                                not:
                                  required:
                                  - name
                                  - names
                                properties:
                                  annotations:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  kinds:
                                    items:
                                      type: string
                                    type: array
                                  name:
                                    type: string
                                  names:
                                    items:
                                      type: string
                                    type: array
                                  namespaceSelector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  namespaces:
                                    items:
                                      type: string
                                    type: array
                                  operations:
                                    items:
                                      enum:
                                      - CREATE
                                      - UPDATE
                                      - DELETE
                                      - CONNECT
                                      type: string
                                    type: array
                                  selector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              roles:
                                items:
                                  type: string
                                type: array
                              subjects:
                                items:
                                  properties:
                                    apiGroup:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                type: array
                            type: object
                          type: array
                        any:
                          description: Filters of which one must hold.
                          items:
                            description: Resources, and who asks for them.
                            properties:
                              clusterRoles:
                                items:
                                  type: string
                                type: array
                              resources:
                                not:
                                  required:
                                  - name
                                  - names
                                properties:
                                  annotations:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  kinds:
                                    items:
                                      type: string
                                    type: array
                                  name:
                                    type: string
                                  names:
                                    items:
                                      type: string
                                    type: array
                                  namespaceSelector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  namespaces:
                                    items:
                                      type: string
                                    type: array
                                  operations:
                                    items:
                                      enum:
                                      - CREATE
                                      - UPDATE
                                      - DELETE
                                      - CONNECT
                                      type: string
                                    type: array
                                  selector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              roles:
                                items:
                                  type: string
                                type: array
                              subjects:
                                items:
                                  properties:
                                    apiGroup:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                type: array
                            type: object
                          type: array
                        clusterRoles:
                          description: Older form of a single filter's clusterRoles.
                          items:
                            type: string
                          type: array
                        resources:
                          description: Older form of a single filter's resources.
                          not:
                            required:
                            - name
                            - names
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            kinds:
                              items:
                                type: string
                              type: array
                            name:
                              type: string
                            names:
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            namespaces:
                              items:
                                type: string
                              type: array
                            operations:
                              items:
                                enum:
                                - CREATE
                                - UPDATE
                                - DELETE
                                - CONNECT
                                type: string
                              type: array
                            selector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        roles:
                          description: Older form of a single filter's roles.
                          items:
                            type: string
                          type: array
                        subjects:
                          description: Older form of a single filter's subjects.
                          items:
                            properties:
                              apiGroup:
                                type: string
                              kind:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                          type: array
                      type: object
                    generate:
                      description: Creates other resources.
                      properties:
                        apiVersion:
                          description: The generated object's group and version.
                          type: string
                        clone:
                          description: An object to copy instead.
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          type: object
                        cloneList:
                          description: Several objects to copy instead.
                          properties:
                            kinds:
                              items:
                                type: string
                              type: array
                            namespace:
                              type: string
                            selector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        data:
                          description: Its content.
                          x-kubernetes-preserve-unknown-fields: true
                        foreach:
                          description: Objects for each element of a list instead.
                          items:
                            description: An object to create for each element of a list.
                            properties:
                              apiVersion:
                                type: string
                              clone:
                                properties:
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                type: object
                              cloneList:
                                properties:
                                  kinds:
                                    items:
                                      type: string
                                    type: array
                                  namespace:
                                    type: string
                                  selector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              context:
                                items:
                                  oneOf:
                                  - required:
                                    - configMap
                                  - required:
                                    - apiCall
                                  - required:
                                    - imageRegistry
                                  - required:
                                    - variable
                                  - required:
                                    - globalReference
                                  properties:
                                    apiCall:
                                      properties:
                                        data:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              value:
                                                x-kubernetes-preserve-unknown-fields: true
                                            required:
                                            - key
                                            - value
                                            type: object
                                          type: array
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        method:
                                          default: GET
                                          enum:
                                          - GET
                                          - POST
                                          type: string
                                        service:
                                          properties:
                                            caBundle:
                                              type: string
                                            headers:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  value:
                                                    type: string
                                                required:
                                                - key
                                                - value
                                                type: object
                                              type: array
                                            url:
                                              type: string
                                          required:
                                          - url
                                          type: object
                                        urlPath:
                                          type: string
                                      type: object
                                    configMap:
                                      properties:
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    globalReference:
                                      properties:
                                        jmesPath:
                                          type: string
                                        name:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    imageRegistry:
                                      properties:
                                        imageRegistryCredentials:
                                          properties:
                                            allowInsecureRegistry:
                                              type: boolean
                                            providers:
                                              items:
                                                enum:
                                                - default
                                                - amazon
                                                - azure
                                                - google
                                                - github
                                                type: string
                                              type: array
                                            secrets:
                                              items:
                                                type: string
                                              type: array
                                          type: object
                                        jmesPath:
                                          type: string
                                        reference:
                                          type: string
                                      required:
                                      - reference
                                      type: object
                                    name:
                                      type: string
                                    variable:
                                      properties:
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                  required:
                                  - name
                                  type: object
                                type: array
                              data:
                                x-kubernetes-preserve-unknown-fields: true
                              kind:
                                type: string
                              list:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                              preconditions:
                                properties:
                                  all:
                                    items:
                                      properties:
                                        key:
                                          x-kubernetes-preserve-unknown-fields: true
                                        message:
                                          type: string
                                        operator:
                                          enum:
                                          - Equals
                                          - NotEquals
                                          - In
                                          - AnyIn
                                          - AllIn
                                          - NotIn
                                          - AnyNotIn
                                          - AllNotIn
                                          - GreaterThanOrEquals
                                          - GreaterThan
                                          - LessThanOrEquals
                                          - LessThan
                                          - DurationGreaterThanOrEquals
                                          - DurationGreaterThan
                                          - DurationLessThanOrEquals
                                          - DurationLessThan
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                  any:
                                    items:
                                      properties:
                                        key:
                                          x-kubernetes-preserve-unknown-fields: true
                                        message:
                                          type: string
                                        operator:
                                          enum:
                                          - Equals
                                          - NotEquals
                                          - In
                                          - AnyIn
                                          - AllIn
                                          - NotIn
                                          - AnyNotIn
                                          - AllNotIn
                                          - GreaterThanOrEquals
                                          - GreaterThan
                                          - LessThanOrEquals
                                          - LessThan
                                          - DurationGreaterThanOrEquals
                                          - DurationGreaterThan
                                          - DurationLessThanOrEquals
                                          - DurationLessThan
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              uid:
                                type: string
                            type: object
                          type: array
                        generateExisting:
                          description: Whether resources older than the rule are triggers too.
                          type: boolean
                        kind:
                          description: Its kind.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        orphanDownstreamOnPolicyDelete:
                          description: Whether synchronized objects stay when the rule is removed.
                          type: boolean
                        synchronize:
                          description: Whether generated objects follow their trigger, source and rule, and go with them.
                          type: boolean
                        uid:
                          description: Has no effect; accepted for older policies.
                          type: string
                      type: object
                    imageExtractors:
                      additionalProperties:
                        items:
                          description: Where images are found in a kind.
                          properties:
                            jmesPath:
                              description: Applied to the value to get the image.
                              type: string
                            key:
                              description: The field at that path that names the image.
                              type: string
                            name:
                              description: The group under the `images` variable.
                              type: string
                            path:
                              description: A slash-separated path, in which `*` stands for each element.
                              type: string
                            value:
                              description: The field at that path that holds the image.
                              type: string
                          required:
                          - path
                          type: object
                        type: array
                      description: Where images are found in other kinds than Pods and their controllers, by kind.
                      type: object
                    match:
                      description: The requests and resources to which the rule applies.
                      not:
                        required:
                        - any
                        - all
                      properties:
                        all:
                          description: Filters that must all hold.
                          items:
                            description: Resources, and who asks for them.
                            properties:
                              clusterRoles:
                                items:
                                  type: string
                                type: array
                              resources:
                                not:
                                  required:
                                  - name
                                  - names
                                properties:
                                  annotations:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  kinds:
                                    items:
                                      type: string
                                    type: array
                                  name:
                                    type: string
                                  names:
                                    items:
                                      type: string
                                    type: array
                                  namespaceSelector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  namespaces:
                                    items:
                                      type: string
                                    type: array
                                  operations:
                                    items:
                                      enum:
                                      - CREATE
                                      - UPDATE
                                      - DELETE
                                      - CONNECT
                                      type: string
                                    type: array
                                  selector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              roles:
                                items:
                                  type: string
                                type: array
                              subjects:
                                items:
                                  properties:
                                    apiGroup:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                type: array
                            type: object
                          type: array
                        any:
                          description: Filters of which one must hold.
                          items:
                            description: Resources, and who asks for them.
                            properties:
                              clusterRoles:
                                items:
                                  type: string
                                type: array
                              resources:
                                not:
                                  required:
                                  - name
                                  - names
                                properties:
                                  annotations:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  kinds:
                                    items:
                                      type: string
                                    type: array
                                  name:
                                    type: string
                                  names:
                                    items:
                                      type: string
                                    type: array
                                  namespaceSelector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  namespaces:
                                    items:
                                      type: string
                                    type: array
                                  operations:
                                    items:
                                      enum:
                                      - CREATE
                                      - UPDATE
                                      - DELETE
                                      - CONNECT
                                      type: string
                                    type: array
                                  selector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              roles:
                                items:
                                  type: string
                                type: array
                              subjects:
                                items:
                                  properties:
                                    apiGroup:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                type: array
                            type: object
                          type: array
                        clusterRoles:
                          description: Older form of a single filter's clusterRoles.
                          items:
                            type: string
                          type: array
                        resources:
                          description: Older form of a single filter's resources.
                          not:
                            required:
                            - name
                            - names
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            kinds:
                              items:
                                type: string
                              type: array
                            name:
                              type: string
                            names:
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            namespaces:
                              items:
                                type: string
                              type: array
                            operations:
                              items:
                                enum:
                                - CREATE
                                - UPDATE
                                - DELETE
                                - CONNECT
                                type: string
                              type: array
                            selector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        roles:
                          description: Older form of a single filter's roles.
                          items:
                            type: string
                          type: array
                        subjects:
                          description: Older form of a single filter's subjects.
                          items:
                            properties:
                              apiGroup:
                                type: string
                              kind:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                          type: array
                      type: object
                    mutate:
                      description: Changes the resource, or other stored ones.
                      properties:
                        foreach:
                          description: Changes for each element of a list.
                          items:
                            description: A change for each element of a list.
                            properties:
                              context:
                                items:
                                  oneOf:
                                  - required:
                                    - configMap
                                  - required:
                                    - apiCall
                                  - required:
                                    - imageRegistry
                                  - required:
                                    - variable
                                  - required:
                                    - globalReference
                                  properties:
                                    apiCall:
                                      properties:
                                        data:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              value:
                                                x-kubernetes-preserve-unknown-fields: true
                                            required:
                                            - key
                                            - value
                                            type: object
                                          type: array
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        method:
                                          default: GET
                                          enum:
                                          - GET
                                          - POST
                                          type: string
                                        service:
                                          properties:
                                            caBundle:
                                              type: string
                                            headers:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  value:
                                                    type: string
                                                required:
                                                - key
                                                - value
                                                type: object
                                              type: array
                                            url:
                                              type: string
                                          required:
                                          - url
                                          type: object
                                        urlPath:
                                          type: string
                                      type: object
                                    configMap:
                                      properties:
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    globalReference:
                                      properties:
                                        jmesPath:
                                          type: string
                                        name:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    imageRegistry:
                                      properties:
                                        imageRegistryCredentials:
                                          properties:
                                            allowInsecureRegistry:
                                              type: boolean
                                            providers:
                                              items:
                                                enum:
                                                - default
                                                - amazon
                                                - azure
                                                - google
                                                - github
                                                type: string
                                              type: array
                                            secrets:
                                              items:
                                                type: string
                                              type: array
                                          type: object
                                        jmesPath:
                                          type: string
                                        reference:
                                          type: string
                                      required:
                                      - reference
                                      type: object
                                    name:
                                      type: string
                                    variable:
                                      properties:
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                  required:
                                  - name
                                  type: object
                                type: array
                              foreach:
                                x-kubernetes-preserve-unknown-fields: true
                              list:
                                type: string
                              order:
                                enum:
                                - Ascending
                                - Descending
                                type: string
                              patchStrategicMerge:
                                x-kubernetes-preserve-unknown-fields: true
                              patchesJson6902:
                                type: string
                              preconditions:
                                properties:
                                  all:
                                    items:
                                      properties:
                                        key:
                                          x-kubernetes-preserve-unknown-fields: true
                                        message:
                                          type: string
                                        operator:
                                          enum:
                                          - Equals
                                          - NotEquals
                                          - In
                                          - AnyIn
                                          - AllIn
                                          - NotIn
                                          - AnyNotIn
                                          - AllNotIn
                                          - GreaterThanOrEquals
                                          - GreaterThan
                                          - LessThanOrEquals
                                          - LessThan
                                          - DurationGreaterThanOrEquals
                                          - DurationGreaterThan
                                          - DurationLessThanOrEquals
                                          - DurationLessThan
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                  any:
                                    items:
                                      properties:
                                        key:
                                          x-kubernetes-preserve-unknown-fields: true
                                        message:
                                          type: string
                                        operator:
                                          enum:
                                          - Equals
                                          - NotEquals
                                          - In
                                          - AnyIn
                                          - AllIn
                                          - NotIn
                                          - AnyNotIn
                                          - AllNotIn
                                          - GreaterThanOrEquals
                                          - GreaterThan
                                          - LessThanOrEquals
                                          - LessThan
                                          - DurationGreaterThanOrEquals
                                          - DurationGreaterThan
                                          - DurationLessThanOrEquals
                                          - DurationLessThan
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                          type: array
                        mutateExistingOnPolicyUpdate:
                          description: Whether targets are also changed when the policy is created or edited.
                          type: boolean
                        patchStrategicMerge:
                          description: An overlay to merge in, with anchors.
                          x-kubernetes-preserve-unknown-fields: true
                        patchesJson6902:
                          description: A JSON patch, written as YAML or JSON.
                          type: string
                        targets:
                          description: Stored resources to change instead of the matched one.
                          items:
                            description: Stored resources to change.
                            properties:
                              apiVersion:
                                type: string
                              context:
                                items:
                                  oneOf:
                                  - required:
                                    - configMap
                                  - required:
                                    - apiCall
                                  - required:
                                    - imageRegistry
                                  - required:
                                    - variable
                                  - required:
                                    - globalReference
                                  properties:
                                    apiCall:
                                      properties:
                                        data:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              value:
                                                x-kubernetes-preserve-unknown-fields: true
                                            required:
                                            - key
                                            - value
                                            type: object
                                          type: array
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        method:
                                          default: GET
                                          enum:
                                          - GET
                                          - POST
                                          type: string
                                        service:
                                          properties:
                                            caBundle:
                                              type: string
                                            headers:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  value:
                                                    type: string
                                                required:
                                                - key
                                                - value
                                                type: object
                                              type: array
                                            url:
                                              type: string
                                          required:
                                          - url
                                          type: object
                                        urlPath:
                                          type: string
                                      type: object
                                    configMap:
                                      properties:
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    globalReference:
                                      properties:
                                        jmesPath:
                                          type: string
                                        name:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    imageRegistry:
                                      properties:
                                        imageRegistryCredentials:
                                          properties:
                                            allowInsecureRegistry:
                                              type: boolean
                                            providers:
                                              items:
                                                enum:
                                                - default
                                                - amazon
                                                - azure
                                                - google
                                                - github
                                                type: string
                                              type: array
                                            secrets:
                                              items:
                                                type: string
                                              type: array
                                          type: object
                                        jmesPath:
                                          type: string
                                        reference:
                                          type: string
                                      required:
                                      - reference
                                      type: object
                                    name:
                                      type: string
                                    variable:
                                      properties:
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                  required:
                                  - name
                                  type: object
                                type: array
                              kind:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                              preconditions:
                                x-kubernetes-preserve-unknown-fields: true
                              selector:
                                properties:
                                  matchExpressions:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        operator:
                                          type: string
                                        values:
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                type: object
                                x-kubernetes-map-type: atomic
                              uid:
                                type: string
                            type: object
                          type: array
                      type: object
                    name:
                      description: A name that is unique in the policy.
                      maxLength: 63
                      type: string
                    preconditions:
                      description: "Conditions under which the rule applies: a list, or `any` and `all` lists."
                      x-kubernetes-preserve-unknown-fields: true
                    reportProperties:
                      additionalProperties:
                        type: string
                      description: Properties added to the rule's report results.
                      type: object
                    skipBackgroundRequests:
                      default: true
                      description: Whether requests made by the background controller are ignored.
                      type: boolean
                    validate:
                      description: Checks the resource.
                      properties:
                        allowExistingViolations:
                          default: true
                          description: Whether a resource that already violates the rule may be updated.
                          type: boolean
                        anyPattern:
                          description: Shapes of which the resource must have one.
                          x-kubernetes-preserve-unknown-fields: true
                        assert:
                          description: An assertion tree.
                          x-kubernetes-preserve-unknown-fields: true
                        cel:
                          description: CEL expressions that must hold.
                          properties:
                            auditAnnotations:
                              items:
                                properties:
                                  key:
                                    type: string
                                  valueExpression:
                                    type: string
                                required:
                                - key
                                - valueExpression
                                type: object
                              type: array
                            expressions:
                              items:
                                properties:
                                  expression:
                                    type: string
                                  message:
                                    type: string
                                  messageExpression:
                                    type: string
                                  reason:
                                    type: string
                                required:
                                - expression
                                type: object
                              type: array
                            generate:
                              default: false
                              type: boolean
                            paramKind:
                              properties:
                                apiVersion:
                                  type: string
                                kind:
                                  type: string
                              type: object
                            paramRef:
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                                parameterNotFoundAction:
                                  type: string
                                selector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                              type: object
                            variables:
                              items:
                                properties:
                                  expression:
                                    type: string
                                  name:
                                    type: string
                                required:
                                - expression
                                - name
                                type: object
                              type: array
                          type: object
                        deny:
                          description: Conditions under which the resource is refused.
                          properties:
                            conditions:
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                        failureAction:
                          description: Whether a violation is reported or denied.
                          enum:
                          - Audit
                          - Enforce
                          type: string
                        failureActionOverrides:
                          description: Other actions for some namespaces.
                          items:
                            description: Another failure action for some namespaces.
                            properties:
                              action:
                                enum:
                                - Audit
                                - Enforce
                                - audit
                                - enforce
                                type: string
                              namespaceSelector:
                                properties:
                                  matchExpressions:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        operator:
                                          type: string
                                        values:
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                type: object
                                x-kubernetes-map-type: atomic
                              namespaces:
                                items:
                                  type: string
                                type: array
                            type: object
                          type: array
                        foreach:
                          description: Checks for each element of a list.
                          items:
                            description: A check for each element of a list.
                            properties:
                              anyPattern:
                                x-kubernetes-preserve-unknown-fields: true
                              context:
                                items:
                                  oneOf:
                                  - required:
                                    - configMap
                                  - required:
                                    - apiCall
                                  - required:
                                    - imageRegistry
                                  - required:
                                    - variable
                                  - required:
                                    - globalReference
                                  properties:
                                    apiCall:
                                      properties:
                                        data:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              value:
                                                x-kubernetes-preserve-unknown-fields: true
                                            required:
                                            - key
                                            - value
                                            type: object
                                          type: array
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        method:
                                          default: GET
                                          enum:
                                          - GET
                                          - POST
                                          type: string
                                        service:
                                          properties:
                                            caBundle:
                                              type: string
                                            headers:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  value:
                                                    type: string
                                                required:
                                                - key
                                                - value
                                                type: object
                                              type: array
                                            url:
                                              type: string
                                          required:
                                          - url
                                          type: object
                                        urlPath:
                                          type: string
                                      type: object
                                    configMap:
                                      properties:
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    globalReference:
                                      properties:
                                        jmesPath:
                                          type: string
                                        name:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    imageRegistry:
                                      properties:
                                        imageRegistryCredentials:
                                          properties:
                                            allowInsecureRegistry:
                                              type: boolean
                                            providers:
                                              items:
                                                enum:
                                                - default
                                                - amazon
                                                - azure
                                                - google
                                                - github
                                                type: string
                                              type: array
                                            secrets:
                                              items:
                                                type: string
                                              type: array
                                          type: object
                                        jmesPath:
                                          type: string
                                        reference:
                                          type: string
                                      required:
                                      - reference
                                      type: object
                                    name:
                                      type: string
                                    variable:
                                      properties:
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                  required:
                                  - name
                                  type: object
                                type: array
                              deny:
                                properties:
                                  conditions:
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                              elementScope:
                                type: boolean
                              foreach:
                                x-kubernetes-preserve-unknown-fields: true
                              list:
                                type: string
                              pattern:
                                x-kubernetes-preserve-unknown-fields: true
                              preconditions:
                                properties:
                                  all:
                                    items:
                                      properties:
                                        key:
                                          x-kubernetes-preserve-unknown-fields: true
                                        message:
                                          type: string
                                        operator:
                                          enum:
                                          - Equals
                                          - NotEquals
                                          - In
                                          - AnyIn
                                          - AllIn
                                          - NotIn
                                          - AnyNotIn
                                          - AllNotIn
                                          - GreaterThanOrEquals
                                          - GreaterThan
                                          - LessThanOrEquals
                                          - LessThan
                                          - DurationGreaterThanOrEquals
                                          - DurationGreaterThan
                                          - DurationLessThanOrEquals
                                          - DurationLessThan
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                  any:
                                    items:
                                      properties:
                                        key:
                                          x-kubernetes-preserve-unknown-fields: true
                                        message:
                                          type: string
                                        operator:
                                          enum:
                                          - Equals
                                          - NotEquals
                                          - In
                                          - AnyIn
                                          - AllIn
                                          - NotIn
                                          - AnyNotIn
                                          - AllNotIn
                                          - GreaterThanOrEquals
                                          - GreaterThan
                                          - LessThanOrEquals
                                          - LessThan
                                          - DurationGreaterThanOrEquals
                                          - DurationGreaterThan
                                          - DurationLessThanOrEquals
                                          - DurationLessThan
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                          type: array
                        manifests:
                          description: Signatures that the manifest must carry.
                          properties:
                            annotationDomain:
                              type: string
                            attestors:
                              items:
                                properties:
                                  count:
                                    format: int64
                                    minimum: 1
                                    type: integer
                                  entries:
                                    items:
                                      properties:
                                        annotations:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        attestor:
                                          x-kubernetes-preserve-unknown-fields: true
                                        certificates:
                                          properties:
                                            cert:
                                              type: string
                                            certChain:
                                              type: string
                                            ctlog:
                                              properties:
                                                ignoreSCT:
                                                  type: boolean
                                                pubkey:
                                                  type: string
                                                tsaCertChain:
                                                  type: string
                                              type: object
                                            rekor:
                                              properties:
                                                ignoreTlog:
                                                  type: boolean
                                                pubkey:
                                                  type: string
                                                url:
                                                  type: string
                                              type: object
                                          type: object
                                        keyless:
                                          properties:
                                            additionalExtensions:
                                              additionalProperties:
                                                type: string
                                              type: object
                                            ctlog:
                                              properties:
                                                ignoreSCT:
                                                  type: boolean
                                                pubkey:
                                                  type: string
                                                tsaCertChain:
                                                  type: string
                                              type: object
                                            issuer:
                                              type: string
                                            issuerRegExp:
                                              type: string
                                            rekor:
                                              properties:
                                                ignoreTlog:
                                                  type: boolean
                                                pubkey:
                                                  type: string
                                                url:
                                                  type: string
                                              type: object
                                            roots:
                                              type: string
                                            subject:
                                              type: string
                                            subjectRegExp:
                                              type: string
                                          type: object
                                        keys:
                                          properties:
                                            ctlog:
                                              properties:
                                                ignoreSCT:
                                                  type: boolean
                                                pubkey:
                                                  type: string
                                                tsaCertChain:
                                                  type: string
                                              type: object
                                            kms:
                                              type: string
                                            publicKeys:
                                              type: string
                                            rekor:
                                              properties:
                                                ignoreTlog:
                                                  type: boolean
                                                pubkey:
                                                  type: string
                                                url:
                                                  type: string
                                              type: object
                                            secret:
                                              properties:
                                                name:
                                                  type: string
                                                namespace:
                                                  type: string
                                              required:
                                              - namespace
                                              - name
                                              type: object
                                            signatureAlgorithm:
                                              default: sha256
                                              type: string
                                          type: object
                                        repository:
                                          type: string
                                        signatureAlgorithm:
                                          default: sha256
                                          type: string
                                      type: object
                                    type: array
                                type: object
                              type: array
                            dryRun:
                              properties:
                                enable:
                                  type: boolean
                                namespace:
                                  type: string
                              type: object
                            ignoreFields:
                              items:
                                properties:
                                  fields:
                                    items:
                                      type: string
                                    type: array
                                  objects:
                                    items:
                                      properties:
                                        group:
                                          type: string
                                        kind:
                                          type: string
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                        version:
                                          type: string
                                      type: object
                                    type: array
                                type: object
                              type: array
                            repository:
                              type: string
                          type: object
                        message:
                          description: Shown when the check fails.
                          type: string
                        pattern:
                          description: A shape that the resource must have.
                          x-kubernetes-preserve-unknown-fields: true
                        podSecurity:
                          description: A Pod Security Standard to meet.
                          properties:
                            exclude:
                              items:
                                properties:
                                  controlName:
                                    enum:
                                    - HostProcess
                                    - Host Namespaces
                                    - Privileged Containers
                                    - Capabilities
                                    - HostPath Volumes
                                    - Host Ports
                                    - AppArmor
                                    - SELinux
                                    - /proc Mount Type
                                    - Seccomp
                                    - Sysctls
                                    - Volume Types
                                    - Privilege Escalation
                                    - Running as Non-root
                                    - Running as Non-root user
                                    type: string
                                  images:
                                    items:
                                      type: string
                                    type: array
                                  restrictedField:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - controlName
                                type: object
                              type: array
                            level:
                              enum:
                              - privileged
                              - baseline
                              - restricted
                              type: string
                            version:
                              pattern: ^(latest|v1\.(19|[2-9][0-9]))$
                              type: string
                          type: object
                      type: object
                    verifyImages:
                      description: Checks the signatures and attestations of images.
                      items:
                        description: Signatures and attestations that some images must have.
                        properties:
                          additionalExtensions:
                            additionalProperties:
                              type: string
                            description: Older form of a keyless attestor's certificate extensions.
                            type: object
                          annotations:
                            additionalProperties:
                              type: string
                            description: Older form of an attestor's annotations.
                            type: object
                          attestations:
                            description: Signed statements that must exist.
                            items:
                              description: A signed statement about an image.
                              properties:
                                attestors:
                                  items:
                                    properties:
                                      count:
                                        format: int64
                                        minimum: 1
                                        type: integer
                                      entries:
                                        items:
                                          properties:
                                            annotations:
                                              additionalProperties:
                                                type: string
                                              type: object
                                            attestor:
                                              x-kubernetes-preserve-unknown-fields: true
                                            certificates:
                                              properties:
                                                cert:
                                                  type: string
                                                certChain:
                                                  type: string
                                                ctlog:
                                                  properties:
                                                    ignoreSCT:
                                                      type: boolean
                                                    pubkey:
                                                      type: string
                                                    tsaCertChain:
                                                      type: string
                                                  type: object
                                                rekor:
                                                  properties:
                                                    ignoreTlog:
                                                      type: boolean
                                                    pubkey:
                                                      type: string
                                                    url:
                                                      type: string
                                                  type: object
                                              type: object
                                            keyless:
                                              properties:
                                                additionalExtensions:
                                                  additionalProperties:
                                                    type: string
                                                  type: object
                                                ctlog:
                                                  properties:
                                                    ignoreSCT:
                                                      type: boolean
                                                    pubkey:
                                                      type: string
                                                    tsaCertChain:
                                                      type: string
                                                  type: object
                                                issuer:
                                                  type: string
                                                issuerRegExp:
                                                  type: string
                                                rekor:
                                                  properties:
                                                    ignoreTlog:
                                                      type: boolean
                                                    pubkey:
                                                      type: string
                                                    url:
                                                      type: string
                                                  type: object
                                                roots:
                                                  type: string
                                                subject:
                                                  type: string
                                                subjectRegExp:
                                                  type: string
                                              type: object
                                            keys:
                                              properties:
                                                ctlog:
                                                  properties:
                                                    ignoreSCT:
                                                      type: boolean
                                                    pubkey:
                                                      type: string
                                                    tsaCertChain:
                                                      type: string
                                                  type: object
                                                kms:
                                                  type: string
                                                publicKeys:
                                                  type: string
                                                rekor:
                                                  properties:
                                                    ignoreTlog:
                                                      type: boolean
                                                    pubkey:
                                                      type: string
                                                    url:
                                                      type: string
                                                  type: object
                                                secret:
                                                  properties:
                                                    name:
                                                      type: string
                                                    namespace:
                                                      type: string
                                                  required:
                                                  - namespace
                                                  - name
                                                  type: object
                                                signatureAlgorithm:
                                                  default: sha256
                                                  type: string
                                              type: object
                                            repository:
                                              type: string
                                            signatureAlgorithm:
                                              default: sha256
                                              type: string
                                          type: object
                                        type: array
                                    type: object
                                  type: array
                                conditions:
                                  items:
                                    properties:
                                      all:
                                        items:
                                          properties:
                                            key:
                                              x-kubernetes-preserve-unknown-fields: true
                                            message:
                                              type: string
                                            operator:
                                              enum:
                                              - Equals
                                              - NotEquals
                                              - In
                                              - AnyIn
                                              - AllIn
                                              - NotIn
                                              - AnyNotIn
                                              - AllNotIn
                                              - GreaterThanOrEquals
                                              - GreaterThan
                                              - LessThanOrEquals
                                              - LessThan
                                              - DurationGreaterThanOrEquals
                                              - DurationGreaterThan
                                              - DurationLessThanOrEquals
                                              - DurationLessThan
                                              type: string
                                            value:
                                              x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                        type: array
                                      any:
                                        items:
                                          properties:
                                            key:
                                              x-kubernetes-preserve-unknown-fields: true
                                            message:
                                              type: string
                                            operator:
                                              enum:
                                              - Equals
                                              - NotEquals
                                              - In
                                              - AnyIn
                                              - AllIn
                                              - NotIn
                                              - AnyNotIn
                                              - AllNotIn
                                              - GreaterThanOrEquals
                                              - GreaterThan
                                              - LessThanOrEquals
                                              - LessThan
                                              - DurationGreaterThanOrEquals
                                              - DurationGreaterThan
                                              - DurationLessThanOrEquals
                                              - DurationLessThan
                                              type: string
                                            value:
                                              x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                        type: array
                                    type: object
                                  type: array
                                name:
                                  type: string
                                predicateType:
                                  type: string
                                type:
                                  type: string
                              type: object
                            type: array
                          attestors:
                            description: Who must have signed.
                            items:
                              description: Signers, of whom all or some must have signed.
                              properties:
                                count:
                                  format: int64
                                  minimum: 1
                                  type: integer
                                entries:
                                  items:
                                    properties:
                                      annotations:
                                        additionalProperties:
                                          type: string
                                        type: object
                                      attestor:
                                        x-kubernetes-preserve-unknown-fields: true
                                      certificates:
                                        properties:
                                          cert:
                                            type: string
                                          certChain:
                                            type: string
                                          ctlog:
                                            properties:
                                              ignoreSCT:
                                                type: boolean
                                              pubkey:
                                                type: string
                                              tsaCertChain:
                                                type: string
                                            type: object
                                          rekor:
                                            properties:
                                              ignoreTlog:
                                                type: boolean
                                              pubkey:
                                                type: string
                                              url:
                                                type: string
                                            type: object
                                        type: object
                                      keyless:
                                        properties:
                                          additionalExtensions:
                                            additionalProperties:
                                              type: string
                                            type: object
                                          ctlog:
                                            properties:
                                              ignoreSCT:
                                                type: boolean
                                              pubkey:
                                                type: string
                                              tsaCertChain:
                                                type: string
                                            type: object
                                          issuer:
                                            type: string
                                          issuerRegExp:
                                            type: string
                                          rekor:
                                            properties:
                                              ignoreTlog:
                                                type: boolean
                                              pubkey:
                                                type: string
                                              url:
                                                type: string
                                            type: object
                                          roots:
                                            type: string
                                          subject:
                                            type: string
                                          subjectRegExp:
                                            type: string
                                        type: object
                                      keys:
                                        properties:
                                          ctlog:
                                            properties:
                                              ignoreSCT:
                                                type: boolean
                                              pubkey:
                                                type: string
                                              tsaCertChain:
                                                type: string
                                            type: object
                                          kms:
                                            type: string
                                          publicKeys:
                                            type: string
                                          rekor:
                                            properties:
                                              ignoreTlog:
                                                type: boolean
                                              pubkey:
                                                type: string
                                              url:
                                                type: string
                                            type: object
                                          secret:
                                            properties:
                                              name:
                                                type: string
                                              namespace:
                                                type: string
                                            required:
                                            - namespace
                                            - name
                                            type: object
                                          signatureAlgorithm:
                                            default: sha256
                                            type: string
                                        type: object
                                      repository:
                                        type: string
                                      signatureAlgorithm:
                                        default: sha256
                                        type: string
                                    type: object
                                  type: array
                              type: object
                            type: array
                          cosignOCI11:
                            description: Whether cosign signatures are found as OCI 1.1 referrers.
                            type: boolean
                          failureAction:
                            description: Whether a violation is reported or denied.
                            enum:
                            - Audit
                            - Enforce
                            type: string
                          image:
                            description: Older form of imageReferences.
                            type: string
                          imageReferences:
                            description: The images to verify, with wildcards.
                            items:
                              type: string
                            type: array
                          imageRegistryCredentials:
                            description: How to log in to the registry.
                            properties:
                              allowInsecureRegistry:
                                type: boolean
                              providers:
                                items:
                                  enum:
                                  - default
                                  - amazon
                                  - azure
                                  - google
                                  - github
                                  type: string
                                type: array
                              secrets:
                                items:
                                  type: string
                                type: array
                            type: object
                          issuer:
                            description: Older form of a keyless attestor's issuer.
                            type: string
                          key:
                            description: Older form of an attestor's public key.
                            type: string
                          mutateDigest:
                            default: true
                            description: Whether a tag is pinned to its digest.
                            type: boolean
                          repository:
                            description: Another repository that holds the signatures.
                            type: string
                          required:
                            default: true
                            description: Whether every matched image must have been verified.
                            type: boolean
                          roots:
                            description: Older form of a keyless attestor's roots.
                            type: string
                          skipImageReferences:
                            description: Images among those to leave alone.
                            items:
                              type: string
                            type: array
                          subject:
                            description: Older form of a keyless attestor's subject.
                            type: string
                          type:
                            description: The signature format.
                            enum:
                            - Cosign
                            - SigstoreBundle
                            - Notary
                            type: string
                          useCache:
                            default: true
                            description: Whether earlier verifications are reused.
                            type: boolean
                          validate:
                            description: A check across the named attestations.
                            properties:
                              deny:
                                properties:
                                  conditions:
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                              message:
                                type: string
                            type: object
                          verifyDigest:
                            default: true
                            description: Whether images must carry a digest.
                            type: boolean
                        type: object
                      type: array
                  required:
                  - name
                  - match
                  type: object
                type: array
              schemaValidation:
                description: Has no effect; accepted for older policies.
                type: boolean
              useServerSideApply:
                description: Whether generated objects are written by server-side apply.
                type: boolean
              validationFailureAction:
                default: Audit
                description: Default for each rule's validate.failureAction.
                enum:
                - Audit
                - Enforce
                - audit
                - enforce
                type: string
              validationFailureActionOverrides:
                description: Default for each rule's validate.failureActionOverrides.
                items:
                  description: Another failure action for some namespaces.
                  properties:
                    action:
                      description: The action in these namespaces.
                      enum:
                      - Audit
                      - Enforce
                      - audit
                      - enforce
                      type: string
                    namespaceSelector:
                      description: Namespaces by label.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                          items:
                            properties:
                              key:
                                type: string
                              operator:
                                type: string
                              values:
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    namespaces:
                      description: Namespace names, with wildcards.
                      items:
                        type: string
                      type: array
                  type: object
                type: array
              webhookConfiguration:
                description: Settings of the webhook that serves this policy.
                properties:
                  failurePolicy:
                    description: What happens to a request when the webhook or a rule errs.
                    enum:
                    - Fail
                    - Ignore
                    type: string
                  matchConditions:
                    description: CEL conditions that the API server checks before it calls the webhook.
                    items:
                      description: MatchCondition represents a condition which must by fulfilled for a request to be sent to a webhook.
                      properties:
                        expression:
                          type: string
                        name:
                          type: string
                      required:
                      - expression
                      - name
                      type: object
                    type: array
                  timeoutSeconds:
                    description: How long the API server waits for the webhook, from 1 to 30.
                    format: int32
                    type: integer
                type: object
              webhookTimeoutSeconds:
                description: Older place of webhookConfiguration.timeoutSeconds.
                format: int32
                type: integer
            type: object
          status:
            default:
              observedGeneration: -1
              policyStatus: unscheduled
            description: Whether the policy is in force.
            properties:
              autogen:
                description: Under `rules`, the rules derived for Pod controllers.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              conditions:
                description: "Ready: the next matching request meets this generation of the policy."
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              message:
                description: What is missing and how to mend it, or else the state in a sentence.
                type: string
              nativeTwins:
                description: Which rules the API server enforces while Kanon is down.
                items:
                  description: Whether one rule has a native twin.
                  properties:
                    covered:
                      description: Whether the API server enforces the rule by itself too.
                      type: boolean
                    message:
                      description: Why it has none, or where they do not reach.
                      type: string
                    policies:
                      description: The names of its ValidatingAdmissionPolicies, which their bindings have too.
                      items:
                        type: string
                      type: array
                    rule:
                      description: The rule's name, if it has one.
                      type: string
                  required:
                  - covered
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              policyStatus:
                default: unscheduled
                description: The policy's state in a word.
                enum:
                - unscheduled
                - unschedulable
                - pending
                - active
                type: string
              ready:
                description: Older form of the Ready condition.
                type: boolean
              rulecount:
                description: The number of rules by action.
                properties:
                  generate:
                    description: Generate rules.
                    format: int64
                    type: integer
                  mutate:
                    description: Mutate rules.
                    format: int64
                    type: integer
                  validate:
                    description: Validate rules.
                    format: int64
                    type: integer
                  verifyimages:
                    description: Image verification rules.
                    format: int64
                    type: integer
                required:
                - validate
                - mutate
                - generate
                - verifyimages
                type: object
              validatingadmissionpolicy:
                description: Whether a native policy was generated from this one.
                properties:
                  generated:
                    description: Whether it was.
                    type: boolean
                  message:
                    description: Why it was not.
                    type: string
                required:
                - generated
                - message
                type: object
              webhook:
                description: The webhook that evaluates it. After an edit, this changes once every API server has followed.
                enum:
                - ignore
                - fail
                - own
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .spec.admission
      name: Admission
      type: boolean
    - jsonPath: .spec.background
      name: Background
      type: boolean
    - jsonPath: .spec..['failureAction','validationFailureAction']
      name: Validate Action
      type: string
    - jsonPath: .status.conditions[?(@.type == "Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.policyStatus
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.failurePolicy
      name: Failure Policy
      priority: 1
      type: string
    - jsonPath: .status.rulecount.validate
      name: Validate
      priority: 1
      type: integer
    - jsonPath: .status.rulecount.mutate
      name: Mutate
      priority: 1
      type: integer
    - jsonPath: .status.rulecount.generate
      name: Generate
      priority: 1
      type: integer
    - jsonPath: .status.rulecount.verifyimages
      name: Verify Images
      priority: 1
      type: integer
    - jsonPath: .status.message
      name: Message
      type: string
    name: v2beta1
    schema:
      openAPIV3Schema:
        description: Rules that validate, mutate or generate resources in the policy's own namespace.
        properties:
          apiVersion:
            description: The group and version in which the object is written.
            type: string
          kind:
            description: The object's kind.
            type: string
          metadata:
            type: object
          spec:
            description: The rules and how they are applied.
            properties:
              admission:
                default: true
                description: Whether rules apply to admission requests.
                type: boolean
              applyRules:
                description: Whether to stop after the first rule that applies.
                enum:
                - All
                - One
                type: string
              background:
                default: true
                description: Whether rules apply to stored resources in scans.
                type: boolean
              emitWarning:
                default: false
                description: Whether audited failures and mutations come back to the client as warnings.
                type: boolean
              failurePolicy:
                description: Older place of webhookConfiguration.failurePolicy.
                enum:
                - Fail
                - Ignore
                type: string
              generateExisting:
                description: Default for each rule's generate.generateExisting.
                type: boolean
              generateExistingOnPolicyUpdate:
                description: Older name of generateExisting.
                type: boolean
              mutateExistingOnPolicyUpdate:
                description: Default for each rule's mutate.mutateExistingOnPolicyUpdate.
                type: boolean
              rules:
                description: The rules, applied in order.
                items:
                  description: "One rule: what it matches, and one action."
                  properties:
                    celPreconditions:
                      description: CEL conditions under which a validate.cel rule applies.
                      items:
                        description: MatchCondition represents a condition which must by fulfilled for a request to be sent to a webhook.
                        properties:
                          expression:
                            type: string
                          name:
                            type: string
                        required:
                        - expression
                        - name
                        type: object
                      type: array
                    context:
                      description: Variables and look-ups for the rule's expressions.
                      items:
                        description: A named value, from exactly one source.
                        oneOf:
                        - required:
                          - configMap
                        - required:
                          - apiCall
                        - required:
                          - imageRegistry
                        - required:
                          - variable
                        - required:
                          - globalReference
                        properties:
                          apiCall:
                            description: The reply of the API server or of a service.
                            properties:
                              data:
                                items:
                                  properties:
                                    key:
                                      type: string
                                    value:
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - key
                                  - value
                                  type: object
                                type: array
                              default:
                                x-kubernetes-preserve-unknown-fields: true
                              jmesPath:
                                type: string
                              method:
                                default: GET
                                enum:
                                - GET
                                - POST
                                type: string
                              service:
                                properties:
                                  caBundle:
                                    type: string
                                  headers:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        value:
                                          type: string
                                      required:
                                      - key
                                      - value
                                      type: object
                                    type: array
                                  url:
                                    type: string
                                required:
                                - url
                                type: object
                              urlPath:
                                type: string
                            type: object
                          configMap:
                            description: A ConfigMap.
                            properties:
                              name:
                                type: string
                              namespace:
                                type: string
                            required:
                            - name
                            type: object
                          globalReference:
                            description: The data of a GlobalContextEntry.
                            properties:
                              jmesPath:
                                type: string
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          imageRegistry:
                            description: An image's manifest and configuration.
                            properties:
                              imageRegistryCredentials:
                                properties:
                                  allowInsecureRegistry:
                                    type: boolean
                                  providers:
                                    items:
                                      enum:
                                      - default
                                      - amazon
                                      - azure
                                      - google
                                      - github
                                      type: string
                                    type: array
                                  secrets:
                                    items:
                                      type: string
                                    type: array
                                type: object
                              jmesPath:
                                type: string
                              reference:
                                type: string
                            required:
                            - reference
                            type: object
                          name:
                            description: The name by which expressions read the value.
                            type: string
                          variable:
                            description: A literal or computed value.
                            properties:
                              default:
                                x-kubernetes-preserve-unknown-fields: true
                              jmesPath:
                                type: string
                              value:
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                        required:
                        - name
                        type: object
                      type: array
                    exclude:
                      description: Matched requests and resources that are left alone.
                      not:
                        required:
                        - any
                        - all
                      properties:
                        all:
                          description: Filters that must all hold.
                          items:
                            description: Resources, and who asks for them.
                            properties:
                              clusterRoles:
                                items:
                                  type: string
                                type: array
                              resources:
                                not:
                                  required:
                                  - name
                                  - names
                                properties:
                                  annotations:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  kinds:
                                    items:
                                      type: string
                                    type: array
                                  name:
                                    type: string
                                  names:
                                    items:
                                      type: string
                                    type: array
                                  namespaceSelector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  namespaces:
                                    items:
                                      type: string
                                    type: array
                                  operations:
                                    items:
                                      enum:
                                      - CREATE
                                      - UPDATE
                                      - DELETE
                                      - CONNECT
                                      type: string
                                    type: array
                                  selector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              roles:
                                items:
                                  type: string
                                type: array
                              subjects:
                                items:
                                  properties:
                                    apiGroup:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                type: array
                            type: object
                          type: array
                        any:
                          description: Filters of which one must hold.
                          items:
                            description: Resources, and who asks for them.
                            properties:
                              clusterRoles:
                                items:
                                  type: string
                                type: array
                              resources:
                                not:
                                  required:
                                  - name
                                  - names
                                properties:
                                  annotations:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  kinds:
                                    items:
                                      type: string
                                    type: array
                                  name:
                                    type: string
                                  names:
                                    items:
                                      type: string
                                    type: array
                                  namespaceSelector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  namespaces:
                                    items:
                                      type: string
                                    type: array
                                  operations:
                                    items:
                                      enum:
                                      - CREATE
                                      - UPDATE
                                      - DELETE
                                      - CONNECT
                                      type: string
                                    type: array
                                  selector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              roles:
                                items:
                                  type: string
                                type: array
                              subjects:
                                items:
                                  properties:
                                    apiGroup:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                type: array
                            type: object
                          type: array
                        clusterRoles:
                          description: Older form of a single filter's clusterRoles.
                          items:
                            type: string
                          type: array
                        resources:
                          description: Older form of a single filter's resources.
                          not:
                            required:
                            - name
                            - names
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            kinds:
                              items:
                                type: string
                              type: array
                            name:
                              type: string
                            names:
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            namespaces:
                              items:
                                type: string
                              type: array
                            operations:
                              items:
                                enum:
                                - CREATE
                                - UPDATE
                                - DELETE
                                - CONNECT
                                type: string
                              type: array
                            selector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        roles:
                          description: Older form of a single filter's roles.
                          items:
                            type: string
                          type: array
                        subjects:
                          description: Older form of a single filter's subjects.
                          items:
                            properties:
                              apiGroup:
                                type: string
                              kind:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                          type: array
                      type: object
                    generate:
                      description: Creates other resources.
                      properties:
                        apiVersion:
                          description: The generated object's group and version.
                          type: string
                        clone:
                          description: An object to copy instead.
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          type: object
                        cloneList:
                          description: Several objects to copy instead.
                          properties:
                            kinds:
                              items:
                                type: string
                              type: array
                            namespace:
                              type: string
                            selector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        data:
                          description: Its content.
                          x-kubernetes-preserve-unknown-fields: true
                        foreach:
                          description: Objects for each element of a list instead.
                          items:
                            description: An object to create for each element of a list.
                            properties:
                              apiVersion:
                                type: string
                              clone:
                                properties:
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                type: object
                              cloneList:
                                properties:
                                  kinds:
                                    items:
                                      type: string
                                    type: array
                                  namespace:
                                    type: string
                                  selector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              context:
                                items:
                                  oneOf:
                                  - required:
                                    - configMap
                                  - required:
                                    - apiCall
                                  - required:
                                    - imageRegistry
                                  - required:
                                    - variable
                                  - required:
                                    - globalReference
                                  properties:
                                    apiCall:
                                      properties:
                                        data:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              value:
                                                x-kubernetes-preserve-unknown-fields: true
                                            required:
                                            - key
                                            - value
                                            type: object
                                          type: array
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        method:
                                          default: GET
                                          enum:
                                          - GET
                                          - POST
                                          type: string
                                        service:
                                          properties:
                                            caBundle:
                                              type: string
                                            headers:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  value:
                                                    type: string
                                                required:
                                                - key
                                                - value
                                                type: object
                                              type: array
                                            url:
                                              type: string
                                          required:
                                          - url
                                          type: object
                                        urlPath:
                                          type: string
                                      type: object
                                    configMap:
                                      properties:
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    globalReference:
                                      properties:
                                        jmesPath:
                                          type: string
                                        name:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    imageRegistry:
                                      properties:
                                        imageRegistryCredentials:
                                          properties:
                                            allowInsecureRegistry:
                                              type: boolean
                                            providers:
                                              items:
                                                enum:
                                                - default
                                                - amazon
                                                - azure
                                                - google
                                                - github
                                                type: string
                                              type: array
                                            secrets:
                                              items:
                                                type: string
                                              type: array
                                          type: object
                                        jmesPath:
                                          type: string
                                        reference:
                                          type: string
                                      required:
                                      - reference
                                      type: object
                                    name:
                                      type: string
                                    variable:
                                      properties:
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                  required:
                                  - name
                                  type: object
                                type: array
                              data:
                                x-kubernetes-preserve-unknown-fields: true
                              kind:
                                type: string
                              list:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                              preconditions:
                                properties:
                                  all:
                                    items:
                                      properties:
                                        key:
                                          x-kubernetes-preserve-unknown-fields: true
                                        message:
                                          type: string
                                        operator:
                                          enum:
                                          - Equals
                                          - NotEquals
                                          - In
                                          - AnyIn
                                          - AllIn
                                          - NotIn
                                          - AnyNotIn
                                          - AllNotIn
                                          - GreaterThanOrEquals
                                          - GreaterThan
                                          - LessThanOrEquals
                                          - LessThan
                                          - DurationGreaterThanOrEquals
                                          - DurationGreaterThan
                                          - DurationLessThanOrEquals
                                          - DurationLessThan
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                  any:
                                    items:
                                      properties:
                                        key:
                                          x-kubernetes-preserve-unknown-fields: true
                                        message:
                                          type: string
                                        operator:
                                          enum:
                                          - Equals
                                          - NotEquals
                                          - In
                                          - AnyIn
                                          - AllIn
                                          - NotIn
                                          - AnyNotIn
                                          - AllNotIn
                                          - GreaterThanOrEquals
                                          - GreaterThan
                                          - LessThanOrEquals
                                          - LessThan
                                          - DurationGreaterThanOrEquals
                                          - DurationGreaterThan
                                          - DurationLessThanOrEquals
                                          - DurationLessThan
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              uid:
                                type: string
                            type: object
                          type: array
                        generateExisting:
                          description: Whether resources older than the rule are triggers too.
                          type: boolean
                        kind:
                          description: Its kind.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        orphanDownstreamOnPolicyDelete:
                          description: Whether synchronized objects stay when the rule is removed.
                          type: boolean
                        synchronize:
                          description: Whether generated objects follow their trigger, source and rule, and go with them.
                          type: boolean
                        uid:
                          description: Has no effect; accepted for older policies.
                          type: string
                      type: object
                    imageExtractors:
                      additionalProperties:
                        items:
                          description: Where images are found in a kind.
                          properties:
                            jmesPath:
                              description: Applied to the value to get the image.
                              type: string
                            key:
                              description: The field at that path that names the image.
                              type: string
                            name:
                              description: The group under the `images` variable.
                              type: string
                            path:
                              description: A slash-separated path, in which `*` stands for each element.
                              type: string
                            value:
                              description: The field at that path that holds the image.
                              type: string
                          required:
                          - path
                          type: object
                        type: array
                      description: Where images are found in other kinds than Pods and their controllers, by kind.
                      type: object
                    match:
                      description: The requests and resources to which the rule applies.
                      not:
                        required:
                        - any
                        - all
                      properties:
                        all:
                          description: Filters that must all hold.
                          items:
                            description: Resources, and who asks for them.
                            properties:
                              clusterRoles:
                                items:
                                  type: string
                                type: array
                              resources:
                                not:
                                  required:
                                  - name
                                  - names
                                properties:
                                  annotations:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  kinds:
                                    items:
                                      type: string
                                    type: array
                                  name:
                                    type: string
                                  names:
                                    items:
                                      type: string
                                    type: array
                                  namespaceSelector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  namespaces:
                                    items:
                                      type: string
                                    type: array
                                  operations:
                                    items:
                                      enum:
                                      - CREATE
                                      - UPDATE
                                      - DELETE
                                      - CONNECT
                                      type: string
                                    type: array
                                  selector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              roles:
                                items:
                                  type: string
                                type: array
                              subjects:
                                items:
                                  properties:
                                    apiGroup:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                type: array
                            type: object
                          type: array
                        any:
                          description: Filters of which one must hold.
                          items:
                            description: Resources, and who asks for them.
                            properties:
                              clusterRoles:
                                items:
                                  type: string
                                type: array
                              resources:
                                not:
                                  required:
                                  - name
                                  - names
                                properties:
                                  annotations:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  kinds:
                                    items:
                                      type: string
                                    type: array
                                  name:
                                    type: string
                                  names:
                                    items:
                                      type: string
                                    type: array
                                  namespaceSelector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  namespaces:
                                    items:
                                      type: string
                                    type: array
                                  operations:
                                    items:
                                      enum:
                                      - CREATE
                                      - UPDATE
                                      - DELETE
                                      - CONNECT
                                      type: string
                                    type: array
                                  selector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              roles:
                                items:
                                  type: string
                                type: array
                              subjects:
                                items:
                                  properties:
                                    apiGroup:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                type: array
                            type: object
                          type: array
                        clusterRoles:
                          description: Older form of a single filter's clusterRoles.
                          items:
                            type: string
                          type: array
                        resources:
                          description: Older form of a single filter's resources.
                          not:
                            required:
                            - name
                            - names
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            kinds:
                              items:
                                type: string
                              type: array
                            name:
                              type: string
                            names:
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            namespaces:
                              items:
                                type: string
                              type: array
                            operations:
                              items:
                                enum:
                                - CREATE
                                - UPDATE
                                - DELETE
                                - CONNECT
                                type: string
                              type: array
                            selector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        roles:
                          description: Older form of a single filter's roles.
                          items:
                            type: string
                          type: array
                        subjects:
                          description: Older form of a single filter's subjects.
                          items:
                            properties:
                              apiGroup:
                                type: string
                              kind:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                          type: array
                      type: object
                    mutate:
                      description: Changes the resource, or other stored ones.
                      properties:
                        foreach:
                          description: Changes for each element of a list.
                          items:
                            description: A change for each element of a list.
                            properties:
                              context:
                                items:
                                  oneOf:
                                  - required:
                                    - configMap
                                  - required:
                                    - apiCall
                                  - required:
                                    - imageRegistry
                                  - required:
                                    - variable
                                  - required:
                                    - globalReference
                                  properties:
                                    apiCall:
                                      properties:
                                        data:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              value:
                                                x-kubernetes-preserve-unknown-fields: true
                                            required:
                                            - key
                                            - value
                                            type: object
                                          type: array
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        method:
                                          default: GET
                                          enum:
                                          - GET
                                          - POST
                                          type: string
                                        service:
                                          properties:
                                            caBundle:
                                              type: string
                                            headers:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  value:
                                                    type: string
                                                required:
                                                - key
                                                - value
                                                type: object
                                              type: array
                                            url:
                                              type: string
                                          required:
                                          - url
                                          type: object
                                        urlPath:
                                          type: string
                                      type: object
                                    configMap:
                                      properties:
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    globalReference:
                                      properties:
                                        jmesPath:
                                          type: string
                                        name:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    imageRegistry:
                                      properties:
                                        imageRegistryCredentials:
                                          properties:
                                            allowInsecureRegistry:
                                              type: boolean
                                            providers:
                                              items:
                                                enum:
                                                - default
                                                - amazon
                                                - azure
                                                - google
                                                - github
                                                type: string
                                              type: array
                                            secrets:
                                              items:
                                                type: string
                                              type: array
                                          type: object
                                        jmesPath:
                                          type: string
                                        reference:
                                          type: string
                                      required:
                                      - reference
                                      type: object
                                    name:
                                      type: string
                                    variable:
                                      properties:
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                  required:
                                  - name
                                  type: object
                                type: array
                              foreach:
                                x-kubernetes-preserve-unknown-fields: true
                              list:
                                type: string
                              order:
                                enum:
                                - Ascending
                                - Descending
                                type: string
                              patchStrategicMerge:
                                x-kubernetes-preserve-unknown-fields: true
                              patchesJson6902:
                                type: string
                              preconditions:
                                properties:
                                  all:
                                    items:
                                      properties:
                                        key:
                                          x-kubernetes-preserve-unknown-fields: true
                                        message:
                                          type: string
                                        operator:
                                          enum:
                                          - Equals
                                          - NotEquals
                                          - In
                                          - AnyIn
                                          - AllIn
                                          - NotIn
                                          - AnyNotIn
                                          - AllNotIn
                                          - GreaterThanOrEquals
                                          - GreaterThan
                                          - LessThanOrEquals
                                          - LessThan
                                          - DurationGreaterThanOrEquals
                                          - DurationGreaterThan
                                          - DurationLessThanOrEquals
                                          - DurationLessThan
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                  any:
                                    items:
                                      properties:
                                        key:
                                          x-kubernetes-preserve-unknown-fields: true
                                        message:
                                          type: string
                                        operator:
                                          enum:
                                          - Equals
                                          - NotEquals
                                          - In
                                          - AnyIn
                                          - AllIn
                                          - NotIn
                                          - AnyNotIn
                                          - AllNotIn
                                          - GreaterThanOrEquals
                                          - GreaterThan
                                          - LessThanOrEquals
                                          - LessThan
                                          - DurationGreaterThanOrEquals
                                          - DurationGreaterThan
                                          - DurationLessThanOrEquals
                                          - DurationLessThan
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                          type: array
                        mutateExistingOnPolicyUpdate:
                          description: Whether targets are also changed when the policy is created or edited.
                          type: boolean
                        patchStrategicMerge:
                          description: An overlay to merge in, with anchors.
                          x-kubernetes-preserve-unknown-fields: true
                        patchesJson6902:
                          description: A JSON patch, written as YAML or JSON.
                          type: string
                        targets:
                          description: Stored resources to change instead of the matched one.
                          items:
                            description: Stored resources to change.
                            properties:
                              apiVersion:
                                type: string
                              context:
                                items:
                                  oneOf:
                                  - required:
                                    - configMap
                                  - required:
                                    - apiCall
                                  - required:
                                    - imageRegistry
                                  - required:
                                    - variable
                                  - required:
                                    - globalReference
                                  properties:
                                    apiCall:
                                      properties:
                                        data:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              value:
                                                x-kubernetes-preserve-unknown-fields: true
                                            required:
                                            - key
                                            - value
                                            type: object
                                          type: array
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        method:
                                          default: GET
                                          enum:
                                          - GET
                                          - POST
                                          type: string
                                        service:
                                          properties:
                                            caBundle:
                                              type: string
                                            headers:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  value:
                                                    type: string
                                                required:
                                                - key
                                                - value
                                                type: object
                                              type: array
                                            url:
                                              type: string
                                          required:
                                          - url
                                          type: object
                                        urlPath:
                                          type: string
                                      type: object
                                    configMap:
                                      properties:
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    globalReference:
                                      properties:
                                        jmesPath:
                                          type: string
                                        name:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    imageRegistry:
                                      properties:
                                        imageRegistryCredentials:
                                          properties:
                                            allowInsecureRegistry:
                                              type: boolean
                                            providers:
                                              items:
                                                enum:
                                                - default
                                                - amazon
                                                - azure
                                                - google
                                                - github
                                                type: string
                                              type: array
                                            secrets:
                                              items:
                                                type: string
                                              type: array
                                          type: object
                                        jmesPath:
                                          type: string
                                        reference:
                                          type: string
                                      required:
                                      - reference
                                      type: object
                                    name:
                                      type: string
                                    variable:
                                      properties:
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                  required:
                                  - name
                                  type: object
                                type: array
                              kind:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                              preconditions:
                                x-kubernetes-preserve-unknown-fields: true
                              selector:
                                properties:
                                  matchExpressions:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        operator:
                                          type: string
                                        values:
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                type: object
                                x-kubernetes-map-type: atomic
                              uid:
                                type: string
                            type: object
                          type: array
                      type: object
                    name:
                      description: A name that is unique in the policy.
                      maxLength: 63
                      type: string
                    preconditions:
                      description: "Conditions under which the rule applies: a list, or `any` and `all` lists."
                      x-kubernetes-preserve-unknown-fields: true
                    reportProperties:
                      additionalProperties:
                        type: string
                      description: Properties added to the rule's report results.
                      type: object
                    skipBackgroundRequests:
                      default: true
                      description: Whether requests made by the background controller are ignored.
                      type: boolean
                    validate:
                      description: Checks the resource.
                      properties:
                        allowExistingViolations:
                          default: true
                          description: Whether a resource that already violates the rule may be updated.
                          type: boolean
                        anyPattern:
                          description: Shapes of which the resource must have one.
                          x-kubernetes-preserve-unknown-fields: true
                        assert:
                          description: An assertion tree.
                          x-kubernetes-preserve-unknown-fields: true
                        cel:
                          description: CEL expressions that must hold.
                          properties:
                            auditAnnotations:
                              items:
                                properties:
                                  key:
                                    type: string
                                  valueExpression:
                                    type: string
                                required:
                                - key
                                - valueExpression
                                type: object
                              type: array
                            expressions:
                              items:
                                properties:
                                  expression:
                                    type: string
                                  message:
                                    type: string
                                  messageExpression:
                                    type: string
                                  reason:
                                    type: string
                                required:
                                - expression
                                type: object
                              type: array
                            generate:
                              default: false
                              type: boolean
                            paramKind:
                              properties:
                                apiVersion:
                                  type: string
                                kind:
                                  type: string
                              type: object
                            paramRef:
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                                parameterNotFoundAction:
                                  type: string
                                selector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                              type: object
                            variables:
                              items:
                                properties:
                                  expression:
                                    type: string
                                  name:
                                    type: string
                                required:
                                - expression
                                - name
                                type: object
                              type: array
                          type: object
                        deny:
                          description: Conditions under which the resource is refused.
                          properties:
                            conditions:
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                        failureAction:
                          description: Whether a violation is reported or denied.
                          enum:
                          - Audit
                          - Enforce
                          type: string
                        failureActionOverrides:
                          description: Other actions for some namespaces.
                          items:
                            description: Another failure action for some namespaces.
                            properties:
                              action:
                                enum:
                                - Audit
                                - Enforce
                                - audit
                                - enforce
                                type: string
                              namespaceSelector:
                                properties:
                                  matchExpressions:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        operator:
                                          type: string
                                        values:
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                type: object
                                x-kubernetes-map-type: atomic
                              namespaces:
                                items:
                                  type: string
                                type: array
                            type: object
                          type: array
                        foreach:
                          description: Checks for each element of a list.
                          items:
                            description: A check for each element of a list.
                            properties:
                              anyPattern:
                                x-kubernetes-preserve-unknown-fields: true
                              context:
                                items:
                                  oneOf:
                                  - required:
                                    - configMap
                                  - required:
                                    - apiCall
                                  - required:
                                    - imageRegistry
                                  - required:
                                    - variable
                                  - required:
                                    - globalReference
                                  properties:
                                    apiCall:
                                      properties:
                                        data:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              value:
                                                x-kubernetes-preserve-unknown-fields: true
                                            required:
                                            - key
                                            - value
                                            type: object
                                          type: array
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        method:
                                          default: GET
                                          enum:
                                          - GET
                                          - POST
                                          type: string
                                        service:
                                          properties:
                                            caBundle:
                                              type: string
                                            headers:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  value:
                                                    type: string
                                                required:
                                                - key
                                                - value
                                                type: object
                                              type: array
                                            url:
                                              type: string
                                          required:
                                          - url
                                          type: object
                                        urlPath:
                                          type: string
                                      type: object
                                    configMap:
                                      properties:
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    globalReference:
                                      properties:
                                        jmesPath:
                                          type: string
                                        name:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    imageRegistry:
                                      properties:
                                        imageRegistryCredentials:
                                          properties:
                                            allowInsecureRegistry:
                                              type: boolean
                                            providers:
                                              items:
                                                enum:
                                                - default
                                                - amazon
                                                - azure
                                                - google
                                                - github
                                                type: string
                                              type: array
                                            secrets:
                                              items:
                                                type: string
                                              type: array
                                          type: object
                                        jmesPath:
                                          type: string
                                        reference:
                                          type: string
                                      required:
                                      - reference
                                      type: object
                                    name:
                                      type: string
                                    variable:
                                      properties:
                                        default:
                                          x-kubernetes-preserve-unknown-fields: true
                                        jmesPath:
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                  required:
                                  - name
                                  type: object
                                type: array
                              deny:
                                properties:
                                  conditions:
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                              elementScope:
                                type: boolean
                              foreach:
                                x-kubernetes-preserve-unknown-fields: true
                              list:
                                type: string
                              pattern:
                                x-kubernetes-preserve-unknown-fields: true
                              preconditions:
                                properties:
                                  all:
                                    items:
                                      properties:
                                        key:
                                          x-kubernetes-preserve-unknown-fields: true
                                        message:
                                          type: string
                                        operator:
                                          enum:
                                          - Equals
                                          - NotEquals
                                          - In
                                          - AnyIn
                                          - AllIn
                                          - NotIn
                                          - AnyNotIn
                                          - AllNotIn
                                          - GreaterThanOrEquals
                                          - GreaterThan
                                          - LessThanOrEquals
                                          - LessThan
                                          - DurationGreaterThanOrEquals
                                          - DurationGreaterThan
                                          - DurationLessThanOrEquals
                                          - DurationLessThan
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                  any:
                                    items:
                                      properties:
                                        key:
                                          x-kubernetes-preserve-unknown-fields: true
                                        message:
                                          type: string
                                        operator:
                                          enum:
                                          - Equals
                                          - NotEquals
                                          - In
                                          - AnyIn
                                          - AllIn
                                          - NotIn
                                          - AnyNotIn
                                          - AllNotIn
                                          - GreaterThanOrEquals
                                          - GreaterThan
                                          - LessThanOrEquals
                                          - LessThan
                                          - DurationGreaterThanOrEquals
                                          - DurationGreaterThan
                                          - DurationLessThanOrEquals
                                          - DurationLessThan
                                          type: string
                                        value:
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                          type: array
                        manifests:
                          description: Signatures that the manifest must carry.
                          properties:
                            annotationDomain:
                              type: string
                            attestors:
                              items:
                                properties:
                                  count:
                                    format: int64
                                    minimum: 1
                                    type: integer
                                  entries:
                                    items:
                                      properties:
                                        annotations:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        attestor:
                                          x-kubernetes-preserve-unknown-fields: true
                                        certificates:
                                          properties:
                                            cert:
                                              type: string
                                            certChain:
                                              type: string
                                            ctlog:
                                              properties:
                                                ignoreSCT:
                                                  type: boolean
                                                pubkey:
                                                  type: string
                                                tsaCertChain:
                                                  type: string
                                              type: object
                                            rekor:
                                              properties:
                                                ignoreTlog:
                                                  type: boolean
                                                pubkey:
                                                  type: string
                                                url:
                                                  type: string
                                              type: object
                                          type: object
                                        keyless:
                                          properties:
                                            additionalExtensions:
                                              additionalProperties:
                                                type: string
                                              type: object
                                            ctlog:
                                              properties:
                                                ignoreSCT:
                                                  type: boolean
                                                pubkey:
                                                  type: string
                                                tsaCertChain:
                                                  type: string
                                              type: object
                                            issuer:
                                              type: string
                                            issuerRegExp:
                                              type: string
                                            rekor:
                                              properties:
                                                ignoreTlog:
                                                  type: boolean
                                                pubkey:
                                                  type: string
                                                url:
                                                  type: string
                                              type: object
                                            roots:
                                              type: string
                                            subject:
                                              type: string
                                            subjectRegExp:
                                              type: string
                                          type: object
                                        keys:
                                          properties:
                                            ctlog:
                                              properties:
                                                ignoreSCT:
                                                  type: boolean
                                                pubkey:
                                                  type: string
                                                tsaCertChain:
                                                  type: string
                                              type: object
                                            kms:
                                              type: string
                                            publicKeys:
                                              type: string
                                            rekor:
                                              properties:
                                                ignoreTlog:
                                                  type: boolean
                                                pubkey:
                                                  type: string
                                                url:
                                                  type: string
                                              type: object
                                            secret:
                                              properties:
                                                name:
                                                  type: string
                                                namespace:
                                                  type: string
                                              required:
                                              - namespace
                                              - name
                                              type: object
                                            signatureAlgorithm:
                                              default: sha256
                                              type: string
                                          type: object
                                        repository:
                                          type: string
                                        signatureAlgorithm:
                                          default: sha256
                                          type: string
                                      type: object
                                    type: array
                                type: object
                              type: array
                            dryRun:
                              properties:
                                enable:
                                  type: boolean
                                namespace:
                                  type: string
                              type: object
                            ignoreFields:
                              items:
                                properties:
                                  fields:
                                    items:
                                      type: string
                                    type: array
                                  objects:
                                    items:
                                      properties:
                                        group:
                                          type: string
                                        kind:
                                          type: string
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                        version:
                                          type: string
                                      type: object
                                    type: array
                                type: object
                              type: array
                            repository:
                              type: string
                          type: object
                        message:
                          description: Shown when the check fails.
                          type: string
                        pattern:
                          description: A shape that the resource must have.
                          x-kubernetes-preserve-unknown-fields: true
                        podSecurity:
                          description: A Pod Security Standard to meet.
                          properties:
                            exclude:
                              items:
                                properties:
                                  controlName:
                                    enum:
                                    - HostProcess
                                    - Host Namespaces
                                    - Privileged Containers
                                    - Capabilities
                                    - HostPath Volumes
                                    - Host Ports
                                    - AppArmor
                                    - SELinux
                                    - /proc Mount Type
                                    - Seccomp
                                    - Sysctls
                                    - Volume Types
                                    - Privilege Escalation
                                    - Running as Non-root
                                    - Running as Non-root user
                                    type: string
                                  images:
                                    items:
                                      type: string
                                    type: array
                                  restrictedField:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - controlName
                                type: object
                              type: array
                            level:
                              enum:
                              - privileged
                              - baseline
                              - restricted
                              type: string
                            version:
                              pattern: ^(latest|v1\.(19|[2-9][0-9]))$
                              type: string
                          type: object
                      type: object
                    verifyImages:
                      description: Checks the signatures and attestations of images.
                      items:
                        description: Signatures and attestations that some images must have.
                        properties:
                          additionalExtensions:
                            additionalProperties:
                              type: string
                            description: Older form of a keyless attestor's certificate extensions.
                            type: object
                          annotations:
                            additionalProperties:
                              type: string
                            description: Older form of an attestor's annotations.
                            type: object
                          attestations:
                            description: Signed statements that must exist.
                            items:
                              description: A signed statement about an image.
                              properties:
                                attestors:
                                  items:
                                    properties:
                                      count:
                                        format: int64
                                        minimum: 1
                                        type: integer
                                      entries:
                                        items:
                                          properties:
                                            annotations:
                                              additionalProperties:
                                                type: string
                                              type: object
                                            attestor:
                                              x-kubernetes-preserve-unknown-fields: true
                                            certificates:
                                              properties:
                                                cert:
                                                  type: string
                                                certChain:
                                                  type: string
                                                ctlog:
                                                  properties:
                                                    ignoreSCT:
                                                      type: boolean
                                                    pubkey:
                                                      type: string
                                                    tsaCertChain:
                                                      type: string
                                                  type: object
                                                rekor:
                                                  properties:
                                                    ignoreTlog:
                                                      type: boolean
                                                    pubkey:
                                                      type: string
                                                    url:
                                                      type: string
                                                  type: object
                                              type: object
                                            keyless:
                                              properties:
                                                additionalExtensions:
                                                  additionalProperties:
                                                    type: string
                                                  type: object
                                                ctlog:
                                                  properties:
                                                    ignoreSCT:
                                                      type: boolean
                                                    pubkey:
                                                      type: string
                                                    tsaCertChain:
                                                      type: string
                                                  type: object
                                                issuer:
                                                  type: string
                                                issuerRegExp:
                                                  type: string
                                                rekor:
                                                  properties:
                                                    ignoreTlog:
                                                      type: boolean
                                                    pubkey:
                                                      type: string
                                                    url:
                                                      type: string
                                                  type: object
                                                roots:
                                                  type: string
                                                subject:
                                                  type: string
                                                subjectRegExp:
                                                  type: string
                                              type: object
                                            keys:
                                              properties:
                                                ctlog:
                                                  properties:
                                                    ignoreSCT:
                                                      type: boolean
                                                    pubkey:
                                                      type: string
                                                    tsaCertChain:
                                                      type: string
                                                  type: object
                                                kms:
                                                  type: string
                                                publicKeys:
                                                  type: string
                                                rekor:
                                                  properties:
                                                    ignoreTlog:
                                                      type: boolean
                                                    pubkey:
                                                      type: string
                                                    url:
                                                      type: string
                                                  type: object
                                                secret:
                                                  properties:
                                                    name:
                                                      type: string
                                                    namespace:
                                                      type: string
                                                  required:
                                                  - namespace
                                                  - name
                                                  type: object
                                                signatureAlgorithm:
                                                  default: sha256
                                                  type: string
                                              type: object
                                            repository:
                                              type: string
                                            signatureAlgorithm:
                                              default: sha256
                                              type: string
                                          type: object
                                        type: array
                                    type: object
                                  type: array
                                conditions:
                                  items:
                                    properties:
                                      all:
                                        items:
                                          properties:
                                            key:
                                              x-kubernetes-preserve-unknown-fields: true
                                            message:
                                              type: string
                                            operator:
                                              enum:
                                              - Equals
                                              - NotEquals
                                              - In
                                              - AnyIn
                                              - AllIn
                                              - NotIn
                                              - AnyNotIn
                                              - AllNotIn
                                              - GreaterThanOrEquals
                                              - GreaterThan
                                              - LessThanOrEquals
                                              - LessThan
                                              - DurationGreaterThanOrEquals
                                              - DurationGreaterThan
                                              - DurationLessThanOrEquals
                                              - DurationLessThan
                                              type: string
                                            value:
                                              x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                        type: array
                                      any:
                                        items:
                                          properties:
                                            key:
                                              x-kubernetes-preserve-unknown-fields: true
                                            message:
                                              type: string
                                            operator:
                                              enum:
                                              - Equals
                                              - NotEquals
                                              - In
                                              - AnyIn
                                              - AllIn
                                              - NotIn
                                              - AnyNotIn
                                              - AllNotIn
                                              - GreaterThanOrEquals
                                              - GreaterThan
                                              - LessThanOrEquals
                                              - LessThan
                                              - DurationGreaterThanOrEquals
                                              - DurationGreaterThan
                                              - DurationLessThanOrEquals
                                              - DurationLessThan
                                              type: string
                                            value:
                                              x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                        type: array
                                    type: object
                                  type: array
                                name:
                                  type: string
                                predicateType:
                                  type: string
                                type:
                                  type: string
                              type: object
                            type: array
                          attestors:
                            description: Who must have signed.
                            items:
                              description: Signers, of whom all or some must have signed.
                              properties:
                                count:
                                  format: int64
                                  minimum: 1
                                  type: integer
                                entries:
                                  items:
                                    properties:
                                      annotations:
                                        additionalProperties:
                                          type: string
                                        type: object
                                      attestor:
                                        x-kubernetes-preserve-unknown-fields: true
                                      certificates:
                                        properties:
                                          cert:
                                            type: string
                                          certChain:
                                            type: string
                                          ctlog:
                                            properties:
                                              ignoreSCT:
                                                type: boolean
                                              pubkey:
                                                type: string
                                              tsaCertChain:
                                                type: string
                                            type: object
                                          rekor:
                                            properties:
                                              ignoreTlog:
                                                type: boolean
                                              pubkey:
                                                type: string
                                              url:
                                                type: string
                                            type: object
                                        type: object
                                      keyless:
                                        properties:
                                          additionalExtensions:
                                            additionalProperties:
                                              type: string
                                            type: object
                                          ctlog:
                                            properties:
                                              ignoreSCT:
                                                type: boolean
                                              pubkey:
                                                type: string
                                              tsaCertChain:
                                                type: string
                                            type: object
                                          issuer:
                                            type: string
                                          issuerRegExp:
                                            type: string
                                          rekor:
                                            properties:
                                              ignoreTlog:
                                                type: boolean
                                              pubkey:
                                                type: string
                                              url:
                                                type: string
                                            type: object
                                          roots:
                                            type: string
                                          subject:
                                            type: string
                                          subjectRegExp:
                                            type: string
                                        type: object
                                      keys:
                                        properties:
                                          ctlog:
                                            properties:
                                              ignoreSCT:
                                                type: boolean
                                              pubkey:
                                                type: string
                                              tsaCertChain:
                                                type: string
                                            type: object
                                          kms:
                                            type: string
                                          publicKeys:
                                            type: string
                                          rekor:
                                            properties:
                                              ignoreTlog:
                                                type: boolean
                                              pubkey:
                                                type: string
                                              url:
                                                type: string
                                            type: object
                                          secret:
                                            properties:
                                              name:
                                                type: string
                                              namespace:
                                                type: string
                                            required:
                                            - namespace
                                            - name
                                            type: object
                                          signatureAlgorithm:
                                            default: sha256
                                            type: string
                                        type: object
                                      repository:
                                        type: string
                                      signatureAlgorithm:
                                        default: sha256
                                        type: string
                                    type: object
                                  type: array
                              type: object
                            type: array
                          cosignOCI11:
                            description: Whether cosign signatures are found as OCI 1.1 referrers.
                            type: boolean
                          failureAction:
                            description: Whether a violation is reported or denied.
                            enum:
                            - Audit
                            - Enforce
                            type: string
                          image:
                            description: Older form of imageReferences.
                            type: string
                          imageReferences:
                            description: The images to verify, with wildcards.
                            items:
                              type: string
                            type: array
                          imageRegistryCredentials:
                            description: How to log in to the registry.
                            properties:
                              allowInsecureRegistry:
                                type: boolean
                              providers:
                                items:
                                  enum:
                                  - default
                                  - amazon
                                  - azure
                                  - google
                                  - github
                                  type: string
                                type: array
                              secrets:
                                items:
                                  type: string
                                type: array
                            type: object
                          issuer:
                            description: Older form of a keyless attestor's issuer.
                            type: string
                          key:
                            description: Older form of an attestor's public key.
                            type: string
                          mutateDigest:
                            default: true
                            description: Whether a tag is pinned to its digest.
                            type: boolean
                          repository:
                            description: Another repository that holds the signatures.
                            type: string
                          required:
                            default: true
                            description: Whether every matched image must have been verified.
                            type: boolean
                          roots:
                            description: Older form of a keyless attestor's roots.
                            type: string
                          skipImageReferences:
                            description: Images among those to leave alone.
                            items:
                              type: string
                            type: array
                          subject:
                            description: Older form of a keyless attestor's subject.
                            type: string
                          type:
                            description: The signature format.
                            enum:
                            - Cosign
                            - SigstoreBundle
                            - Notary
                            type: string
                          useCache:
                            default: true
                            description: Whether earlier verifications are reused.
                            type: boolean
                          validate:
                            description: A check across the named attestations.
                            properties:
                              deny:
                                properties:
                                  conditions:
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                              message:
                                type: string
                            type: object
                          verifyDigest:
                            default: true
                            description: Whether images must carry a digest.
                            type: boolean
                        type: object
                      type: array
                  required:
                  - name
                  - match
                  type: object
                type: array
              schemaValidation:
                description: Has no effect; accepted for older policies.
                type: boolean
              useServerSideApply:
                description: Whether generated objects are written by server-side apply.
                type: boolean
              validationFailureAction:
                default: Audit
                description: Default for each rule's validate.failureAction.
                enum:
                - Audit
                - Enforce
                - audit
                - enforce
                type: string
              validationFailureActionOverrides:
                description: Default for each rule's validate.failureActionOverrides.
                items:
                  description: Another failure action for some namespaces.
                  properties:
                    action:
                      description: The action in these namespaces.
                      enum:
                      - Audit
                      - Enforce
                      - audit
                      - enforce
                      type: string
                    namespaceSelector:
                      description: Namespaces by label.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                          items:
                            properties:
                              key:
                                type: string
                              operator:
                                type: string
                              values:
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    namespaces:
                      description: Namespace names, with wildcards.
                      items:
                        type: string
                      type: array
                  type: object
                type: array
              webhookConfiguration:
                description: Settings of the webhook that serves this policy.
                properties:
                  failurePolicy:
                    description: What happens to a request when the webhook or a rule errs.
                    enum:
                    - Fail
                    - Ignore
                    type: string
                  matchConditions:
                    description: CEL conditions that the API server checks before it calls the webhook.
                    items:
                      description: MatchCondition represents a condition which must by fulfilled for a request to be sent to a webhook.
                      properties:
                        expression:
                          type: string
                        name:
                          type: string
                      required:
                      - expression
                      - name
                      type: object
                    type: array
                  timeoutSeconds:
                    description: How long the API server waits for the webhook, from 1 to 30.
                    format: int32
                    type: integer
                type: object
              webhookTimeoutSeconds:
                description: Older place of webhookConfiguration.timeoutSeconds.
                format: int32
                type: integer
            type: object
          status:
            default:
              observedGeneration: -1
              policyStatus: unscheduled
            description: Whether the policy is in force.
            properties:
              autogen:
                description: Under `rules`, the rules derived for Pod controllers.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              conditions:
                description: "Ready: the next matching request meets this generation of the policy."
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              message:
                description: What is missing and how to mend it, or else the state in a sentence.
                type: string
              nativeTwins:
                description: Which rules the API server enforces while Kanon is down.
                items:
                  description: Whether one rule has a native twin.
                  properties:
                    covered:
                      description: Whether the API server enforces the rule by itself too.
                      type: boolean
                    message:
                      description: Why it has none, or where they do not reach.
                      type: string
                    policies:
                      description: The names of its ValidatingAdmissionPolicies, which their bindings have too.
                      items:
                        type: string
                      type: array
                    rule:
                      description: The rule's name, if it has one.
                      type: string
                  required:
                  - covered
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              policyStatus:
                default: unscheduled
                description: The policy's state in a word.
                enum:
                - unscheduled
                - unschedulable
                - pending
                - active
                type: string
              ready:
                description: Older form of the Ready condition.
                type: boolean
              rulecount:
                description: The number of rules by action.
                properties:
                  generate:
                    description: Generate rules.
                    format: int64
                    type: integer
                  mutate:
                    description: Mutate rules.
                    format: int64
                    type: integer
                  validate:
                    description: Validate rules.
                    format: int64
                    type: integer
                  verifyimages:
                    description: Image verification rules.
                    format: int64
                    type: integer
                required:
                - validate
                - mutate
                - generate
                - verifyimages
                type: object
              validatingadmissionpolicy:
                description: Whether a native policy was generated from this one.
                properties:
                  generated:
                    description: Whether it was.
                    type: boolean
                  message:
                    description: Why it was not.
                    type: string
                required:
                - generated
                - message
                type: object
              webhook:
                description: The webhook that evaluates it. After an edit, this changes once every API server has followed.
                enum:
                - ignore
                - fail
                - own
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      status: {}
