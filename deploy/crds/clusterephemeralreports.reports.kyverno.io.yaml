# Written by `cargo regenerate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterephemeralreports.reports.kyverno.io
spec:
  group: reports.kyverno.io
  names:
    categories:
    - kyverno
    kind: ClusterEphemeralReport
    listKind: ClusterEphemeralReportList
    plural: clusterephemeralreports
    shortNames:
    - cephr
    singular: clusterephemeralreport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels['audit\.kyverno\.io/source']
      name: Source
      type: string
    - jsonPath: .metadata.labels['audit\.kyverno\.io/resource\.group']
      name: Group
      type: string
    - jsonPath: .metadata.labels['audit\.kyverno\.io/resource\.kind']
      name: Kind
      type: string
    - jsonPath: .metadata.annotations['audit\.kyverno\.io/resource\.name']
      name: Owner
      type: string
    - jsonPath: .spec.summary.pass
      name: Pass
      type: integer
    - jsonPath: .spec.summary.fail
      name: Fail
      type: integer
    - jsonPath: .spec.summary.warn
      name: Warn
      type: integer
    - jsonPath: .spec.summary.error
      name: Error
      type: integer
    - jsonPath: .spec.summary.skip
      name: Skip
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .metadata.labels['audit\.kyverno\.io/resource\.uid']
      name: Uid
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Results for a cluster-scoped resource, on their way into its report.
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
            description: The results and their resource.
            properties:
              owner:
                description: The resource that the results are about.
                properties:
                  apiVersion:
                    description: API version of the referent.
                    type: string
                  blockOwnerDeletion:
                    type: boolean
                  controller:
                    description: If true, this reference points to the managing controller.
                    type: boolean
                  kind:
                    type: string
                  name:
                    description: "Name of the referent. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names#names"
                    type: string
                  uid:
                    description: "UID of the referent. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names#uids"
                    type: string
                required:
                - apiVersion
                - kind
                - name
                - uid
                type: object
              results:
                description: The results.
                items:
                  description: The outcome of one rule for one resource.
                  properties:
                    category:
                      description: The policy's category.
                      type: string
                    message:
                      description: The outcome in words.
                      type: string
                    policy:
                      description: The policy's name.
                      type: string
                    properties:
                      additionalProperties:
                        type: string
                      description: Further facts.
                      type: object
                    resourceSelector:
                      description: The resources by label, where the report has no scope.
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
                    resources:
                      description: The resources, where the report has no scope.
                      items:
                        description: ObjectReference contains enough information to let you inspect or modify the referred object.
                        properties:
                          apiVersion:
                            description: API version of the referent.
                            type: string
                          fieldPath:
                            type: string
                          kind:
                            type: string
                          name:
                            type: string
                          namespace:
                            type: string
                          resourceVersion:
                            type: string
                          uid:
                            description: "UID of the referent. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids"
                            type: string
                        type: object
                      type: array
                    result:
                      description: The outcome.
                      enum:
                      - pass
                      - fail
                      - warn
                      - error
                      - skip
                      type: string
                    rule:
                      description: The rule's name.
                      type: string
                    scored:
                      description: Whether a violation counts as a failure.
                      type: boolean
                    severity:
                      description: The policy's severity.
                      enum:
                      - info
                      - low
                      - medium
                      - high
                      - critical
                      type: string
                    source:
                      description: The engine that found it.
                      type: string
                    timestamp:
                      description: When the result last changed.
                      properties:
                        nanos:
                          description: Nanoseconds within the second.
                          format: int32
                          type: integer
                        seconds:
                          description: Whole seconds.
                          format: int64
                          type: integer
                      required:
                      - seconds
                      - nanos
                      type: object
                  required:
                  - policy
                  type: object
                type: array
              summary:
                description: The number of results by outcome.
                properties:
                  error:
                    description: Rules that could not be evaluated.
                    format: int64
                    type: integer
                  fail:
                    description: Rules that were violated.
                    format: int64
                    type: integer
                  pass:
                    description: Rules that were met.
                    format: int64
                    type: integer
                  skip:
                    description: Rules that did not apply.
                    format: int64
                    type: integer
                  warn:
                    description: Unscored rules that were violated.
                    format: int64
                    type: integer
                type: object
            required:
            - owner
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
