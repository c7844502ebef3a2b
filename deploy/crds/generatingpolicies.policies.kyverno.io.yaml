# Written by `cargo regenerate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: generatingpolicies.policies.kyverno.io
spec:
  group: policies.kyverno.io
  names:
    categories:
    - kyverno
    kind: GeneratingPolicy
    listKind: GeneratingPolicyList
    plural: generatingpolicies
    shortNames:
    - gpol
    singular: generatingpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditionStatus.ready
      name: Ready
      type: string
    - jsonPath: .status.policyStatus
      name: Status
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Creates resources anywhere in the cluster with CEL.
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
            description: What the policy does.
            properties:
              auditAnnotations:
                description: Properties added to the results.
                items:
                  description: AuditAnnotation describes how to produce an audit annotation for an API request.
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
              evaluation:
                description: When objects are generated, updated and deleted.
                properties:
                  admission:
                    description: Whether admission requests are triggers.
                    properties:
                      enabled:
                        default: true
                        description: Whether it is on.
                        type: boolean
                    type: object
                  generateExisting:
                    description: Whether resources older than the policy are triggers too.
                    properties:
                      enabled:
                        default: false
                        description: Whether it is on.
                        type: boolean
                    type: object
                  orphanDownstreamOnPolicyDelete:
                    description: Whether generated objects stay when the policy is deleted.
                    properties:
                      enabled:
                        default: false
                        description: Whether it is on.
                        type: boolean
                    type: object
                  skipBackgroundRequests:
                    default: true
                    description: Whether the background controller's own writes are no triggers.
                    type: boolean
                  synchronize:
                    description: Whether generated objects follow their trigger, source and policy, and go with them.
                    properties:
                      enabled:
                        default: false
                        description: Whether it is on.
                        type: boolean
                    type: object
                type: object
              generate:
                description: What to create for each trigger.
                items:
                  description: Objects to create.
                  properties:
                    expression:
                      description: An expression that calls `generator.Apply`.
                      type: string
                    template:
                      description: The objects as YAML instead.
                      properties:
                        interpolate:
                          default: none
                          description: Whether CEL placeholders in the text are evaluated.
                          enum:
                          - none
                          - cel
                          type: string
                        value:
                          description: One or more YAML documents.
                          minLength: 1
                          type: string
                      required:
                      - value
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: exactly one of expression or template must be set
                    rule: has(self.expression) != has(self.template)
                minItems: 1
                type: array
              matchConditions:
                description: Conditions that a trigger must meet.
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
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              matchConstraints:
                description: The triggers.
                properties:
                  excludeResourceRules:
                    items:
                      description: NamedRuleWithOperations is a tuple of Operations and Resources with ResourceNames.
                      properties:
                        apiGroups:
                          items:
                            type: string
                          type: array
                        apiVersions:
                          items:
                            type: string
                          type: array
                        operations:
                          items:
                            type: string
                          type: array
                        resourceNames:
                          items:
                            type: string
                          type: array
                        resources:
                          items:
                            type: string
                          type: array
                        scope:
                          type: string
                      type: object
                    type: array
                  matchPolicy:
                    type: string
                  namespaceSelector:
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
                  objectSelector:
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
                  resourceRules:
                    items:
                      description: NamedRuleWithOperations is a tuple of Operations and Resources with ResourceNames.
                      properties:
                        apiGroups:
                          items:
                            type: string
                          type: array
                        apiVersions:
                          items:
                            type: string
                          type: array
                        operations:
                          items:
                            type: string
                          type: array
                        resourceNames:
                          items:
                            type: string
                          type: array
                        resources:
                          items:
                            type: string
                          type: array
                        scope:
                          type: string
                      type: object
                    type: array
                type: object
                x-kubernetes-map-type: atomic
              useServerSideApply:
                description: Whether generated objects are written by server-side apply.
                type: boolean
              variables:
                description: Named expressions for the generations to read.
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
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              webhookConfiguration:
                description: Settings of the webhook that serves this policy.
                properties:
                  timeoutSeconds:
                    description: How long the API server waits for the webhook, from 1 to 30.
                    format: int32
                    type: integer
                type: object
            required:
            - generate
            type: object
          status:
            default:
              policyStatus: unscheduled
            description: Whether the policy is in force.
            properties:
              autogen:
                description: Under `configs`, the specs derived for Pod controllers.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              conditionStatus:
                description: Whether the policy is ready, and why.
                properties:
                  conditions:
                    description: The conditions.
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
                    description: Why no native policy was generated.
                    type: string
                  ready:
                    description: Whether every condition holds.
                    type: boolean
                type: object
              generated:
                description: Whether a native admission policy was generated from this one.
                type: boolean
              lastError:
                description: What went wrong in a deleting policy's last run; absent if nothing did.
                type: string
              lastExecutionTime:
                description: When a deleting policy last ran.
                format: date-time
                type: string
              message:
                description: What is missing and how to mend it, or else the state in a sentence.
                type: string
              nativeTwins:
                description: Whether the API server enforces it while Kanon is down.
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditionStatus.ready
      name: Ready
      type: string
    - jsonPath: .status.policyStatus
      name: Status
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    deprecated: true
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Creates resources anywhere in the cluster with CEL.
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
            description: What the policy does.
            properties:
              auditAnnotations:
                description: Properties added to the results.
                items:
                  description: AuditAnnotation describes how to produce an audit annotation for an API request.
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
              evaluation:
                description: When objects are generated, updated and deleted.
                properties:
                  admission:
                    description: Whether admission requests are triggers.
                    properties:
                      enabled:
                        default: true
                        description: Whether it is on.
                        type: boolean
                    type: object
                  generateExisting:
                    description: Whether resources older than the policy are triggers too.
                    properties:
                      enabled:
                        default: false
                        description: Whether it is on.
                        type: boolean
                    type: object
                  orphanDownstreamOnPolicyDelete:
                    description: Whether generated objects stay when the policy is deleted.
                    properties:
                      enabled:
                        default: false
                        description: Whether it is on.
                        type: boolean
                    type: object
                  skipBackgroundRequests:
                    default: true
                    description: Whether the background controller's own writes are no triggers.
                    type: boolean
                  synchronize:
                    description: Whether generated objects follow their trigger, source and policy, and go with them.
                    properties:
                      enabled:
                        default: false
                        description: Whether it is on.
                        type: boolean
                    type: object
                type: object
              generate:
                description: What to create for each trigger.
                items:
                  description: Objects to create.
                  properties:
                    expression:
                      description: An expression that calls `generator.Apply`.
                      type: string
                    template:
                      description: The objects as YAML instead.
                      properties:
                        interpolate:
                          default: none
                          description: Whether CEL placeholders in the text are evaluated.
                          enum:
                          - none
                          - cel
                          type: string
                        value:
                          description: One or more YAML documents.
                          minLength: 1
                          type: string
                      required:
                      - value
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: exactly one of expression or template must be set
                    rule: has(self.expression) != has(self.template)
                minItems: 1
                type: array
              matchConditions:
                description: Conditions that a trigger must meet.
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
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              matchConstraints:
                description: The triggers.
                properties:
                  excludeResourceRules:
                    items:
                      description: NamedRuleWithOperations is a tuple of Operations and Resources with ResourceNames.
                      properties:
                        apiGroups:
                          items:
                            type: string
                          type: array
                        apiVersions:
                          items:
                            type: string
                          type: array
                        operations:
                          items:
                            type: string
                          type: array
                        resourceNames:
                          items:
                            type: string
                          type: array
                        resources:
                          items:
                            type: string
                          type: array
                        scope:
                          type: string
                      type: object
                    type: array
                  matchPolicy:
                    type: string
                  namespaceSelector:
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
                  objectSelector:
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
                  resourceRules:
                    items:
                      description: NamedRuleWithOperations is a tuple of Operations and Resources with ResourceNames.
                      properties:
                        apiGroups:
                          items:
                            type: string
                          type: array
                        apiVersions:
                          items:
                            type: string
                          type: array
                        operations:
                          items:
                            type: string
                          type: array
                        resourceNames:
                          items:
                            type: string
                          type: array
                        resources:
                          items:
                            type: string
                          type: array
                        scope:
                          type: string
                      type: object
                    type: array
                type: object
                x-kubernetes-map-type: atomic
              useServerSideApply:
                description: Whether generated objects are written by server-side apply.
                type: boolean
              variables:
                description: Named expressions for the generations to read.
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
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              webhookConfiguration:
                description: Settings of the webhook that serves this policy.
                properties:
                  timeoutSeconds:
                    description: How long the API server waits for the webhook, from 1 to 30.
                    format: int32
                    type: integer
                type: object
            required:
            - generate
            type: object
          status:
            default:
              policyStatus: unscheduled
            description: Whether the policy is in force.
            properties:
              autogen:
                description: Under `configs`, the specs derived for Pod controllers.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              conditionStatus:
                description: Whether the policy is ready, and why.
                properties:
                  conditions:
                    description: The conditions.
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
                    description: Why no native policy was generated.
                    type: string
                  ready:
                    description: Whether every condition holds.
                    type: boolean
                type: object
              generated:
                description: Whether a native admission policy was generated from this one.
                type: boolean
              lastError:
                description: What went wrong in a deleting policy's last run; absent if nothing did.
                type: string
              lastExecutionTime:
                description: When a deleting policy last ran.
                format: date-time
                type: string
              message:
                description: What is missing and how to mend it, or else the state in a sentence.
                type: string
              nativeTwins:
                description: Whether the API server enforces it while Kanon is down.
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditionStatus.ready
      name: Ready
      type: string
    - jsonPath: .status.policyStatus
      name: Status
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Creates resources anywhere in the cluster with CEL.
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
            description: What the policy does.
            properties:
              auditAnnotations:
                description: Properties added to the results.
                items:
                  description: AuditAnnotation describes how to produce an audit annotation for an API request.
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
              evaluation:
                description: When objects are generated, updated and deleted.
                properties:
                  admission:
                    description: Whether admission requests are triggers.
                    properties:
                      enabled:
                        default: true
                        description: Whether it is on.
                        type: boolean
                    type: object
                  generateExisting:
                    description: Whether resources older than the policy are triggers too.
                    properties:
                      enabled:
                        default: false
                        description: Whether it is on.
                        type: boolean
                    type: object
                  orphanDownstreamOnPolicyDelete:
                    description: Whether generated objects stay when the policy is deleted.
                    properties:
                      enabled:
                        default: false
                        description: Whether it is on.
                        type: boolean
                    type: object
                  skipBackgroundRequests:
                    default: true
                    description: Whether the background controller's own writes are no triggers.
                    type: boolean
                  synchronize:
                    description: Whether generated objects follow their trigger, source and policy, and go with them.
                    properties:
                      enabled:
                        default: false
                        description: Whether it is on.
                        type: boolean
                    type: object
                type: object
              generate:
                description: What to create for each trigger.
                items:
                  description: Objects to create.
                  properties:
                    expression:
                      description: An expression that calls `generator.Apply`.
                      type: string
                    template:
                      description: The objects as YAML instead.
                      properties:
                        interpolate:
                          default: none
                          description: Whether CEL placeholders in the text are evaluated.
                          enum:
                          - none
                          - cel
                          type: string
                        value:
                          description: One or more YAML documents.
                          minLength: 1
                          type: string
                      required:
                      - value
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: exactly one of expression or template must be set
                    rule: has(self.expression) != has(self.template)
                minItems: 1
                type: array
              matchConditions:
                description: Conditions that a trigger must meet.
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
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              matchConstraints:
                description: The triggers.
                properties:
                  excludeResourceRules:
                    items:
                      description: NamedRuleWithOperations is a tuple of Operations and Resources with ResourceNames.
                      properties:
                        apiGroups:
                          items:
                            type: string
                          type: array
                        apiVersions:
                          items:
                            type: string
                          type: array
                        operations:
                          items:
                            type: string
                          type: array
                        resourceNames:
                          items:
                            type: string
                          type: array
                        resources:
                          items:
                            type: string
                          type: array
                        scope:
                          type: string
                      type: object
                    type: array
                  matchPolicy:
                    type: string
                  namespaceSelector:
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
                  objectSelector:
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
                  resourceRules:
                    items:
                      description: NamedRuleWithOperations is a tuple of Operations and Resources with ResourceNames.
                      properties:
                        apiGroups:
                          items:
                            type: string
                          type: array
                        apiVersions:
                          items:
                            type: string
                          type: array
                        operations:
                          items:
                            type: string
                          type: array
                        resourceNames:
                          items:
                            type: string
                          type: array
                        resources:
                          items:
                            type: string
                          type: array
                        scope:
                          type: string
                      type: object
                    type: array
                type: object
                x-kubernetes-map-type: atomic
              useServerSideApply:
                description: Whether generated objects are written by server-side apply.
                type: boolean
              variables:
                description: Named expressions for the generations to read.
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
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              webhookConfiguration:
                description: Settings of the webhook that serves this policy.
                properties:
                  timeoutSeconds:
                    description: How long the API server waits for the webhook, from 1 to 30.
                    format: int32
                    type: integer
                type: object
            required:
            - generate
            type: object
          status:
            default:
              policyStatus: unscheduled
            description: Whether the policy is in force.
            properties:
              autogen:
                description: Under `configs`, the specs derived for Pod controllers.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              conditionStatus:
                description: Whether the policy is ready, and why.
                properties:
                  conditions:
                    description: The conditions.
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
                    description: Why no native policy was generated.
                    type: string
                  ready:
                    description: Whether every condition holds.
                    type: boolean
                type: object
              generated:
                description: Whether a native admission policy was generated from this one.
                type: boolean
              lastError:
                description: What went wrong in a deleting policy's last run; absent if nothing did.
                type: string
              lastExecutionTime:
                description: When a deleting policy last ran.
                format: date-time
                type: string
              message:
                description: What is missing and how to mend it, or else the state in a sentence.
                type: string
              nativeTwins:
                description: Whether the API server enforces it while Kanon is down.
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
