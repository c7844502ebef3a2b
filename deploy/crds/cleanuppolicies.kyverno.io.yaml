# Written by `cargo regenerate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cleanuppolicies.kyverno.io
spec:
  group: kyverno.io
  names:
    categories:
    - kyverno
    kind: CleanupPolicy
    listKind: CleanupPolicyList
    plural: cleanuppolicies
    shortNames:
    - cleanpol
    singular: cleanuppolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.lastExecutionTime
      name: Last Run
      type: date
    - jsonPath: .status.lastError
      name: Last Error
      type: string
    name: v2
    schema:
      openAPIV3Schema:
        description: Deletes resources in the policy's own namespace on a schedule.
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
            description: What is deleted, and when.
            properties:
              conditions:
                description: Conditions under which a resource, read as `target`, is deleted.
                properties:
                  all:
                    description: Conditions that must all hold.
                    items:
                      description: One condition.
                      properties:
                        key:
                          description: The left operand.
                          x-kubernetes-preserve-unknown-fields: true
                        message:
                          description: Shown when this condition decides the outcome.
                          type: string
                        operator:
                          description: How the operands are compared.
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
                          description: The right operand.
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    type: array
                  any:
                    description: Conditions of which one must hold.
                    items:
                      description: One condition.
                      properties:
                        key:
                          description: The left operand.
                          x-kubernetes-preserve-unknown-fields: true
                        message:
                          description: Shown when this condition decides the outcome.
                          type: string
                        operator:
                          description: How the operands are compared.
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
                          description: The right operand.
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    type: array
                type: object
              context:
                description: Variables and look-ups, loaded for each resource.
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
                          description: The fields of a POST's JSON body.
                          items:
                            description: One field of a request body.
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
                          description: The value when the call fails.
                          x-kubernetes-preserve-unknown-fields: true
                        jmesPath:
                          description: Applied to the reply.
                          type: string
                        method:
                          default: GET
                          description: The HTTP method.
                          enum:
                          - GET
                          - POST
                          type: string
                        service:
                          description: A service to call instead.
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
                          description: A path on the API server.
                          type: string
                      type: object
                    configMap:
                      description: A ConfigMap.
                      properties:
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                      required:
                      - name
                      type: object
                    globalReference:
                      description: The data of a GlobalContextEntry.
                      properties:
                        jmesPath:
                          description: Applied to the entry's data.
                          type: string
                        name:
                          description: The entry's name, or `entry.projection`.
                          type: string
                      required:
                      - name
                      type: object
                    imageRegistry:
                      description: An image's manifest and configuration.
                      properties:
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
                        jmesPath:
                          description: Applied to the image's data.
                          type: string
                        reference:
                          description: The image's reference.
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
                          description: The value when the expression yields nothing.
                          x-kubernetes-preserve-unknown-fields: true
                        jmesPath:
                          description: Applied to the literal or, without one, to the context.
                          type: string
                        value:
                          description: A literal, which may hold variables.
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                  required:
                  - name
                  type: object
                type: array
              deletionPropagationPolicy:
                description: What happens to a deleted resource's dependents.
                enum:
                - Background
                - Foreground
                - Orphan
                type: string
              exclude:
                description: Matched resources that are kept.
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
                          description: ClusterRoles of the requester.
                          items:
                            type: string
                          type: array
                        resources:
                          description: What the resource must be.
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
                          description: Roles of the requester, as `namespace:name`.
                          items:
                            type: string
                          type: array
                        subjects:
                          description: Users, groups and ServiceAccounts.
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
                          description: ClusterRoles of the requester.
                          items:
                            type: string
                          type: array
                        resources:
                          description: What the resource must be.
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
                          description: Roles of the requester, as `namespace:name`.
                          items:
                            type: string
                          type: array
                        subjects:
                          description: Users, groups and ServiceAccounts.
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
                        description: Annotations, with wildcards.
                        type: object
                      kinds:
                        description: Kinds, as `[group/][version/]Kind[/subresource]`, with wildcards.
                        items:
                          type: string
                        type: array
                      name:
                        description: Older form of names.
                        type: string
                      names:
                        description: Names, with wildcards.
                        items:
                          type: string
                        type: array
                      namespaceSelector:
                        description: The labels of the resource's namespace.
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
                        description: Namespace names, with wildcards.
                        items:
                          type: string
                        type: array
                      operations:
                        description: The request's operation.
                        items:
                          description: The operation of an admission request.
                          enum:
                          - CREATE
                          - UPDATE
                          - DELETE
                          - CONNECT
                          type: string
                        type: array
                      selector:
                        description: The resource's labels.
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
                          description: Name of the object being referenced.
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                type: object
              match:
                description: The resources to delete.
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
                          description: ClusterRoles of the requester.
                          items:
                            type: string
                          type: array
                        resources:
                          description: What the resource must be.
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
                          description: Roles of the requester, as `namespace:name`.
                          items:
                            type: string
                          type: array
                        subjects:
                          description: Users, groups and ServiceAccounts.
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
                          description: ClusterRoles of the requester.
                          items:
                            type: string
                          type: array
                        resources:
                          description: What the resource must be.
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
                          description: Roles of the requester, as `namespace:name`.
                          items:
                            type: string
                          type: array
                        subjects:
                          description: Users, groups and ServiceAccounts.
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
                        description: Annotations, with wildcards.
                        type: object
                      kinds:
                        description: Kinds, as `[group/][version/]Kind[/subresource]`, with wildcards.
                        items:
                          type: string
                        type: array
                      name:
                        description: Older form of names.
                        type: string
                      names:
                        description: Names, with wildcards.
                        items:
                          type: string
                        type: array
                      namespaceSelector:
                        description: The labels of the resource's namespace.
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
                        description: Namespace names, with wildcards.
                        items:
                          type: string
                        type: array
                      operations:
                        description: The request's operation.
                        items:
                          description: The operation of an admission request.
                          enum:
                          - CREATE
                          - UPDATE
                          - DELETE
                          - CONNECT
                          type: string
                        type: array
                      selector:
                        description: The resource's labels.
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
                          description: Name of the object being referenced.
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                type: object
              schedule:
                description: When to run, in cron format.
                type: string
            required:
            - schedule
            - match
            type: object
          status:
            description: How the last run went.
            properties:
              conditions:
                description: Kept for other writers.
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
              lastError:
                description: What went wrong in the last run; absent if nothing did.
                type: string
              lastExecutionTime:
                description: When the policy last ran.
                format: date-time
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
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.lastExecutionTime
      name: Last Run
      type: date
    - jsonPath: .status.lastError
      name: Last Error
      type: string
    deprecated: true
    name: v2beta1
    schema:
      openAPIV3Schema:
        description: Deletes resources in the policy's own namespace on a schedule.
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
            description: What is deleted, and when.
            properties:
              conditions:
                description: Conditions under which a resource, read as `target`, is deleted.
                properties:
                  all:
                    description: Conditions that must all hold.
                    items:
                      description: One condition.
                      properties:
                        key:
                          description: The left operand.
                          x-kubernetes-preserve-unknown-fields: true
                        message:
                          description: Shown when this condition decides the outcome.
                          type: string
                        operator:
                          description: How the operands are compared.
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
                          description: The right operand.
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    type: array
                  any:
                    description: Conditions of which one must hold.
                    items:
                      description: One condition.
                      properties:
                        key:
                          description: The left operand.
                          x-kubernetes-preserve-unknown-fields: true
                        message:
                          description: Shown when this condition decides the outcome.
                          type: string
                        operator:
                          description: How the operands are compared.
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
                          description: The right operand.
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    type: array
                type: object
              context:
                description: Variables and look-ups, loaded for each resource.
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
                          description: The fields of a POST's JSON body.
                          items:
                            description: One field of a request body.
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
                          description: The value when the call fails.
                          x-kubernetes-preserve-unknown-fields: true
                        jmesPath:
                          description: Applied to the reply.
                          type: string
                        method:
                          default: GET
                          description: The HTTP method.
                          enum:
                          - GET
                          - POST
                          type: string
                        service:
                          description: A service to call instead.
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
                          description: A path on the API server.
                          type: string
                      type: object
                    configMap:
                      description: A ConfigMap.
                      properties:
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                      required:
                      - name
                      type: object
                    globalReference:
                      description: The data of a GlobalContextEntry.
                      properties:
                        jmesPath:
                          description: Applied to the entry's data.
                          type: string
                        name:
                          description: The entry's name, or `entry.projection`.
                          type: string
                      required:
                      - name
                      type: object
                    imageRegistry:
                      description: An image's manifest and configuration.
                      properties:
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
                        jmesPath:
                          description: Applied to the image's data.
                          type: string
                        reference:
                          description: The image's reference.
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
                          description: The value when the expression yields nothing.
                          x-kubernetes-preserve-unknown-fields: true
                        jmesPath:
                          description: Applied to the literal or, without one, to the context.
                          type: string
                        value:
                          description: A literal, which may hold variables.
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                  required:
                  - name
                  type: object
                type: array
              deletionPropagationPolicy:
                description: What happens to a deleted resource's dependents.
                enum:
                - Background
                - Foreground
                - Orphan
                type: string
              exclude:
                description: Matched resources that are kept.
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
                          description: ClusterRoles of the requester.
                          items:
                            type: string
                          type: array
                        resources:
                          description: What the resource must be.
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
                          description: Roles of the requester, as `namespace:name`.
                          items:
                            type: string
                          type: array
                        subjects:
                          description: Users, groups and ServiceAccounts.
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
                          description: ClusterRoles of the requester.
                          items:
                            type: string
                          type: array
                        resources:
                          description: What the resource must be.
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
                          description: Roles of the requester, as `namespace:name`.
                          items:
                            type: string
                          type: array
                        subjects:
                          description: Users, groups and ServiceAccounts.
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
                        description: Annotations, with wildcards.
                        type: object
                      kinds:
                        description: Kinds, as `[group/][version/]Kind[/subresource]`, with wildcards.
                        items:
                          type: string
                        type: array
                      name:
                        description: Older form of names.
                        type: string
                      names:
                        description: Names, with wildcards.
                        items:
                          type: string
                        type: array
                      namespaceSelector:
                        description: The labels of the resource's namespace.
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
                        description: Namespace names, with wildcards.
                        items:
                          type: string
                        type: array
                      operations:
                        description: The request's operation.
                        items:
                          description: The operation of an admission request.
                          enum:
                          - CREATE
                          - UPDATE
                          - DELETE
                          - CONNECT
                          type: string
                        type: array
                      selector:
                        description: The resource's labels.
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
                          description: Name of the object being referenced.
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                type: object
              match:
                description: The resources to delete.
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
                          description: ClusterRoles of the requester.
                          items:
                            type: string
                          type: array
                        resources:
                          description: What the resource must be.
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
                          description: Roles of the requester, as `namespace:name`.
                          items:
                            type: string
                          type: array
                        subjects:
                          description: Users, groups and ServiceAccounts.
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
                          description: ClusterRoles of the requester.
                          items:
                            type: string
                          type: array
                        resources:
                          description: What the resource must be.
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
                          description: Roles of the requester, as `namespace:name`.
                          items:
                            type: string
                          type: array
                        subjects:
                          description: Users, groups and ServiceAccounts.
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
                        description: Annotations, with wildcards.
                        type: object
                      kinds:
                        description: Kinds, as `[group/][version/]Kind[/subresource]`, with wildcards.
                        items:
                          type: string
                        type: array
                      name:
                        description: Older form of names.
                        type: string
                      names:
                        description: Names, with wildcards.
                        items:
                          type: string
                        type: array
                      namespaceSelector:
                        description: The labels of the resource's namespace.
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
                        description: Namespace names, with wildcards.
                        items:
                          type: string
                        type: array
                      operations:
                        description: The request's operation.
                        items:
                          description: The operation of an admission request.
                          enum:
                          - CREATE
                          - UPDATE
                          - DELETE
                          - CONNECT
                          type: string
                        type: array
                      selector:
                        description: The resource's labels.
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
                          description: Name of the object being referenced.
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                type: object
              schedule:
                description: When to run, in cron format.
                type: string
            required:
            - schedule
            - match
            type: object
          status:
            description: How the last run went.
            properties:
              conditions:
                description: Kept for other writers.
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
              lastError:
                description: What went wrong in the last run; absent if nothing did.
                type: string
              lastExecutionTime:
                description: When the policy last ran.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      status: {}
