# Written by `cargo regenerate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: namespacedvalidatingpolicies.policies.kyverno.io
spec:
  group: policies.kyverno.io
  names:
    categories:
    - kyverno
    kind: NamespacedValidatingPolicy
    listKind: NamespacedValidatingPolicyList
    plural: namespacedvalidatingpolicies
    shortNames:
    - nvpol
    singular: namespacedvalidatingpolicy
  scope: Namespaced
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
        description: Checks resources in the policy's own namespace with CEL.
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
              autogen:
                description: What is derived from the policy.
                properties:
                  podControllers:
                    description: The same checks for Pod controllers.
                    properties:
                      controllers:
                        description: Plural resource names; absent for all of the built-in ones, empty for none.
                        items:
                          type: string
                        type: array
                    type: object
                  validatingAdmissionPolicy:
                    description: A native ValidatingAdmissionPolicy.
                    properties:
                      enabled:
                        description: Whether one is generated; false when absent.
                        type: boolean
                    type: object
                type: object
              evaluation:
                description: When the policy is evaluated.
                properties:
                  admission:
                    description: Whether it applies to admission requests.
                    properties:
                      enabled:
                        default: true
                        description: Whether it is on.
                        type: boolean
                    type: object
                  background:
                    description: Whether it applies to stored resources in scans.
                    properties:
                      enabled:
                        default: true
                        description: Whether it is on.
                        type: boolean
                    type: object
                  mode:
                    description: "What it judges: `Kubernetes` resources, the default, or any `JSON` document."
                    type: string
                type: object
              failurePolicy:
                description: What happens to a request when the webhook or an expression errs.
                enum:
                - Fail
                - Ignore
                type: string
              matchConditions:
                description: Conditions under which they are checked.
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
                description: The requests and resources to check.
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
              validationActions:
                description: What a failed validation leads to.
                items:
                  description: What a failed validation leads to.
                  enum:
                  - Deny
                  - Audit
                  - Warn
                  type: string
                type: array
                x-kubernetes-list-type: set
              validations:
                description: Expressions that must hold.
                items:
                  description: Validation specifies the CEL expression which is used to apply the validation.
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
              variables:
                description: Named expressions for the checks to read.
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
    selectableFields:
    - jsonPath: .spec.evaluation.mode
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
        description: Checks resources in the policy's own namespace with CEL.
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
              autogen:
                description: What is derived from the policy.
                properties:
                  podControllers:
                    description: The same checks for Pod controllers.
                    properties:
                      controllers:
                        description: Plural resource names; absent for all of the built-in ones, empty for none.
                        items:
                          type: string
                        type: array
                    type: object
                  validatingAdmissionPolicy:
                    description: A native ValidatingAdmissionPolicy.
                    properties:
                      enabled:
                        description: Whether one is generated; false when absent.
                        type: boolean
                    type: object
                type: object
              evaluation:
                description: When the policy is evaluated.
                properties:
                  admission:
                    description: Whether it applies to admission requests.
                    properties:
                      enabled:
                        default: true
                        description: Whether it is on.
                        type: boolean
                    type: object
                  background:
                    description: Whether it applies to stored resources in scans.
                    properties:
                      enabled:
                        default: true
                        description: Whether it is on.
                        type: boolean
                    type: object
                  mode:
                    description: "What it judges: `Kubernetes` resources, the default, or any `JSON` document."
                    type: string
                type: object
              failurePolicy:
                description: What happens to a request when the webhook or an expression errs.
                enum:
                - Fail
                - Ignore
                type: string
              matchConditions:
                description: Conditions under which they are checked.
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
                description: The requests and resources to check.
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
              validationActions:
                description: What a failed validation leads to.
                items:
                  description: What a failed validation leads to.
                  enum:
                  - Deny
                  - Audit
                  - Warn
                  type: string
                type: array
                x-kubernetes-list-type: set
              validations:
                description: Expressions that must hold.
                items:
                  description: Validation specifies the CEL expression which is used to apply the validation.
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
              variables:
                description: Named expressions for the checks to read.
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
    selectableFields:
    - jsonPath: .spec.evaluation.mode
    served: true
    storage: true
    subresources:
      status: {}
