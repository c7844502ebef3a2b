# Written by `cargo regenerate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policyexceptions.policies.kyverno.io
spec:
  group: policies.kyverno.io
  names:
    kind: PolicyException
    listKind: PolicyExceptionList
    plural: policyexceptions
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
    name: v1
    schema:
      openAPIV3Schema:
        description: Exempts some resources, images or values from some CEL policies.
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
            description: Which resources are exempt from which policies.
            properties:
              allowedValues:
                description: Values for the policy to read as `exceptions.allowedValues`, in place of a full exemption.
                items:
                  type: string
                type: array
              evaluationMode:
                description: The evaluation mode of the policies that it applies to.
                type: string
              expiresAt:
                description: When the exception ends.
                format: date-time
                type: string
              images:
                description: Images for the policy to read as `exceptions.allowedImages`, in place of a full exemption.
                items:
                  type: string
                type: array
              matchConditions:
                description: Conditions under which the exception holds.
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
              policyRefs:
                description: The policies from which resources are exempt.
                items:
                  description: A policy.
                  properties:
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              properties:
                additionalProperties:
                  type: string
                description: Free notes, such as a reason or a ticket.
                type: object
              reportResult:
                default: skip
                description: How an exempt resource is reported.
                enum:
                - skip
                - pass
                type: string
            required:
            - policyRefs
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
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Exempts some resources, images or values from some CEL policies.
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
            description: Which resources are exempt from which policies.
            properties:
              allowedValues:
                description: Values for the policy to read as `exceptions.allowedValues`, in place of a full exemption.
                items:
                  type: string
                type: array
              evaluationMode:
                description: The evaluation mode of the policies that it applies to.
                type: string
              expiresAt:
                description: When the exception ends.
                format: date-time
                type: string
              images:
                description: Images for the policy to read as `exceptions.allowedImages`, in place of a full exemption.
                items:
                  type: string
                type: array
              matchConditions:
                description: Conditions under which the exception holds.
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
              policyRefs:
                description: The policies from which resources are exempt.
                items:
                  description: A policy.
                  properties:
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              properties:
                additionalProperties:
                  type: string
                description: Free notes, such as a reason or a ticket.
                type: object
              reportResult:
                default: skip
                description: How an exempt resource is reported.
                enum:
                - skip
                - pass
                type: string
            required:
            - policyRefs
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
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Exempts some resources, images or values from some CEL policies.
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
            description: Which resources are exempt from which policies.
            properties:
              allowedValues:
                description: Values for the policy to read as `exceptions.allowedValues`, in place of a full exemption.
                items:
                  type: string
                type: array
              evaluationMode:
                description: The evaluation mode of the policies that it applies to.
                type: string
              expiresAt:
                description: When the exception ends.
                format: date-time
                type: string
              images:
                description: Images for the policy to read as `exceptions.allowedImages`, in place of a full exemption.
                items:
                  type: string
                type: array
              matchConditions:
                description: Conditions under which the exception holds.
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
              policyRefs:
                description: The policies from which resources are exempt.
                items:
                  description: A policy.
                  properties:
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              properties:
                additionalProperties:
                  type: string
                description: Free notes, such as a reason or a ticket.
                type: object
              reportResult:
                default: skip
                description: How an exempt resource is reported.
                enum:
                - skip
                - pass
                type: string
            required:
            - policyRefs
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
