# Written by `cargo regenerate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policyexceptions.kyverno.io
spec:
  group: kyverno.io
  names:
    categories:
    - kyverno
    kind: PolicyException
    listKind: PolicyExceptionList
    plural: policyexceptions
    shortNames:
    - polex
    singular: policyexception
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type == "InEffect")].status
      name: In Effect
      type: string
    - jsonPath: .status.conditions[?(@.type == "InEffect")].reason
      name: Reason
      type: string
    - jsonPath: .status.expiresAt
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type == "InEffect")].message
      name: Message
      type: string
    name: v2
    schema:
      openAPIV3Schema:
        description: Exempts some resources from some rules.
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
            description: Which resources are exempt from which rules.
            properties:
              background:
                description: Whether the exception also holds in scans; true when absent.
                type: boolean
              conditions:
                description: Conditions under which the exception holds.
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
              exceptions:
                description: The rules from which resources are exempt.
                items:
                  description: Rules of one policy.
                  properties:
                    policyName:
                      description: A ClusterPolicy's name, or a Policy's `namespace/name`.
                      type: string
                    ruleNames:
                      description: Rule names, with wildcards.
                      items:
                        type: string
                      type: array
                  required:
                  - policyName
                  - ruleNames
                  type: object
                type: array
              match:
                description: The exempt requests and resources.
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
              podSecurity:
                description: Narrows the exception to these Pod Security controls.
                items:
                  description: A Pod Security control, or part of one, that is not enforced.
                  properties:
                    controlName:
                      description: The control's name in the standard.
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
                      description: The images of the containers to exempt, with wildcards.
                      items:
                        type: string
                      type: array
                    restrictedField:
                      description: The one field to exempt.
                      type: string
                    values:
                      description: The values to allow in that field.
                      items:
                        type: string
                      type: array
                  required:
                  - controlName
                  type: object
                type: array
            required:
            - exceptions
            - match
            type: object
          status:
            description: Whether it is in effect.
            properties:
              conditions:
                description: "InEffect: it counts against some rule. The reason and message say where, or why not."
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
              expiresAt:
                description: When it stops counting, by its TTL label or its spec.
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
    - jsonPath: .status.conditions[?(@.type == "InEffect")].status
      name: In Effect
      type: string
    - jsonPath: .status.conditions[?(@.type == "InEffect")].reason
      name: Reason
      type: string
    - jsonPath: .status.expiresAt
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type == "InEffect")].message
      name: Message
      type: string
    deprecated: true
    name: v2beta1
    schema:
      openAPIV3Schema:
        description: Exempts some resources from some rules.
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
            description: Which resources are exempt from which rules.
            properties:
              background:
                description: Whether the exception also holds in scans; true when absent.
                type: boolean
              conditions:
                description: Conditions under which the exception holds.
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
              exceptions:
                description: The rules from which resources are exempt.
                items:
                  description: Rules of one policy.
                  properties:
                    policyName:
                      description: A ClusterPolicy's name, or a Policy's `namespace/name`.
                      type: string
                    ruleNames:
                      description: Rule names, with wildcards.
                      items:
                        type: string
                      type: array
                  required:
                  - policyName
                  - ruleNames
                  type: object
                type: array
              match:
                description: The exempt requests and resources.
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
              podSecurity:
                description: Narrows the exception to these Pod Security controls.
                items:
                  description: A Pod Security control, or part of one, that is not enforced.
                  properties:
                    controlName:
                      description: The control's name in the standard.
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
                      description: The images of the containers to exempt, with wildcards.
                      items:
                        type: string
                      type: array
                    restrictedField:
                      description: The one field to exempt.
                      type: string
                    values:
                      description: The values to allow in that field.
                      items:
                        type: string
                      type: array
                  required:
                  - controlName
                  type: object
                type: array
            required:
            - exceptions
            - match
            type: object
          status:
            description: Whether it is in effect.
            properties:
              conditions:
                description: "InEffect: it counts against some rule. The reason and message say where, or why not."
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
              expiresAt:
                description: When it stops counting, by its TTL label or its spec.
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
