# Written by `cargo regenerate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: updaterequests.kyverno.io
spec:
  group: kyverno.io
  names:
    categories:
    - kyverno
    kind: UpdateRequest
    listKind: UpdateRequestList
    plural: updaterequests
    shortNames:
    - ur
    singular: updaterequest
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.policy
      name: Policy
      type: string
    - jsonPath: .spec.requestType
      name: RuleType
      type: string
    - jsonPath: .spec.resource.kind
      name: ResourceKind
      type: string
    - jsonPath: .spec.resource.name
      name: ResourceName
      type: string
    - jsonPath: .spec.resource.namespace
      name: ResourceNamespace
      type: string
    - jsonPath: .status.state
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: An admitted request for which a generate or mutate-existing rule is to run.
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
            description: The rule to run and the request that triggered it.
            properties:
              context:
                description: The request.
                properties:
                  admissionRequestInfo:
                    description: The request.
                    properties:
                      admissionRequest:
                        description: The `request` of the AdmissionReview.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      operation:
                        description: Its operation.
                        type: string
                    type: object
                  userInfo:
                    description: Who made it.
                    properties:
                      clusterRoles:
                        description: Their ClusterRoles.
                        items:
                          type: string
                        type: array
                      roles:
                        description: Their Roles, as `namespace:name`.
                        items:
                          type: string
                        type: array
                      synchronize:
                        description: Kept for objects that Kyverno wrote.
                        type: boolean
                      userInfo:
                        description: The requester.
                        properties:
                          extra:
                            additionalProperties:
                              items:
                                type: string
                              type: array
                            type: object
                          groups:
                            items:
                              type: string
                            type: array
                          uid:
                            type: string
                          username:
                            type: string
                        type: object
                    type: object
                type: object
              deleteDownstream:
                description: Whether the generated objects are to be deleted.
                type: boolean
              policy:
                description: The policy's name, or `namespace/name`.
                type: string
              requestType:
                description: The rule's action.
                enum:
                - generate
                - mutate
                - cel-generate
                - cel-mutate
                type: string
              resource:
                description: The trigger.
                properties:
                  apiVersion:
                    description: Its group and version.
                    type: string
                  kind:
                    description: Its kind.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                  uid:
                    description: Its UID.
                    type: string
                type: object
              rule:
                description: The rule's name.
                type: string
              ruleContext:
                description: Several rules and triggers, in place of rule and resource.
                items:
                  description: One rule and trigger of an UpdateRequest.
                  properties:
                    cacheRestore:
                      description: Set by Kyverno when it refills its caches.
                      type: boolean
                    deleteDownstream:
                      description: Whether the generated objects are to be deleted.
                      type: boolean
                    rule:
                      description: The rule's name.
                      type: string
                    synchronize:
                      description: Whether the rule is synchronized.
                      type: boolean
                    trigger:
                      description: The trigger.
                      properties:
                        apiVersion:
                          description: Its group and version.
                          type: string
                        kind:
                          description: Its kind.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        uid:
                          description: Its UID.
                          type: string
                      type: object
                  required:
                  - rule
                  - trigger
                  - deleteDownstream
                  type: object
                type: array
              synchronize:
                description: Whether the rule is synchronized.
                type: boolean
            required:
            - policy
            - rule
            - resource
            - context
            - deleteDownstream
            type: object
          status:
            description: How far the work has come.
            properties:
              generatedResources:
                description: The objects generated for it.
                items:
                  description: One object, by type and name.
                  properties:
                    apiVersion:
                      description: Its group and version.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                    uid:
                      description: Its UID.
                      type: string
                  type: object
                type: array
              handler:
                description: Kept for objects that Kyverno wrote.
                type: string
              message:
                description: Why it failed.
                type: string
              retryCount:
                description: How often it failed.
                format: int64
                type: integer
              state:
                description: Pending, Failed, Completed or Skip.
                type: string
            required:
            - state
            type: object
        type: object
    served: false
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .spec.policy
      name: Policy
      type: string
    - jsonPath: .spec.requestType
      name: RuleType
      type: string
    - jsonPath: .spec.resource.kind
      name: ResourceKind
      type: string
    - jsonPath: .spec.resource.name
      name: ResourceName
      type: string
    - jsonPath: .spec.resource.namespace
      name: ResourceNamespace
      type: string
    - jsonPath: .status.state
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v2
    schema:
      openAPIV3Schema:
        description: An admitted request for which a generate or mutate-existing rule is to run.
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
            description: The rule to run and the request that triggered it.
            properties:
              context:
                description: The request.
                properties:
                  admissionRequestInfo:
                    description: The request.
                    properties:
                      admissionRequest:
                        description: The `request` of the AdmissionReview.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      operation:
                        description: Its operation.
                        type: string
                    type: object
                  userInfo:
                    description: Who made it.
                    properties:
                      clusterRoles:
                        description: Their ClusterRoles.
                        items:
                          type: string
                        type: array
                      roles:
                        description: Their Roles, as `namespace:name`.
                        items:
                          type: string
                        type: array
                      synchronize:
                        description: Kept for objects that Kyverno wrote.
                        type: boolean
                      userInfo:
                        description: The requester.
                        properties:
                          extra:
                            additionalProperties:
                              items:
                                type: string
                              type: array
                            type: object
                          groups:
                            items:
                              type: string
                            type: array
                          uid:
                            type: string
                          username:
                            type: string
                        type: object
                    type: object
                type: object
              deleteDownstream:
                description: Whether the generated objects are to be deleted.
                type: boolean
              policy:
                description: The policy's name, or `namespace/name`.
                type: string
              requestType:
                description: The rule's action.
                enum:
                - generate
                - mutate
                - cel-generate
                - cel-mutate
                type: string
              resource:
                description: The trigger.
                properties:
                  apiVersion:
                    description: Its group and version.
                    type: string
                  kind:
                    description: Its kind.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                  uid:
                    description: Its UID.
                    type: string
                type: object
              rule:
                description: The rule's name.
                type: string
              ruleContext:
                description: Several rules and triggers, in place of rule and resource.
                items:
                  description: One rule and trigger of an UpdateRequest.
                  properties:
                    cacheRestore:
                      description: Set by Kyverno when it refills its caches.
                      type: boolean
                    deleteDownstream:
                      description: Whether the generated objects are to be deleted.
                      type: boolean
                    rule:
                      description: The rule's name.
                      type: string
                    synchronize:
                      description: Whether the rule is synchronized.
                      type: boolean
                    trigger:
                      description: The trigger.
                      properties:
                        apiVersion:
                          description: Its group and version.
                          type: string
                        kind:
                          description: Its kind.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        uid:
                          description: Its UID.
                          type: string
                      type: object
                  required:
                  - rule
                  - trigger
                  - deleteDownstream
                  type: object
                type: array
              synchronize:
                description: Whether the rule is synchronized.
                type: boolean
            required:
            - policy
            - rule
            - resource
            - context
            - deleteDownstream
            type: object
          status:
            description: How far the work has come.
            properties:
              generatedResources:
                description: The objects generated for it.
                items:
                  description: One object, by type and name.
                  properties:
                    apiVersion:
                      description: Its group and version.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                    uid:
                      description: Its UID.
                      type: string
                  type: object
                type: array
              handler:
                description: Kept for objects that Kyverno wrote.
                type: string
              message:
                description: Why it failed.
                type: string
              retryCount:
                description: How often it failed.
                format: int64
                type: integer
              state:
                description: Pending, Failed, Completed or Skip.
                type: string
            required:
            - state
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
