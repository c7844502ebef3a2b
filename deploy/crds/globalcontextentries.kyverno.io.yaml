# Written by `cargo regenerate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: globalcontextentries.kyverno.io
spec:
  group: kyverno.io
  names:
    categories:
    - kyverno
    kind: GlobalContextEntry
    listKind: GlobalContextEntryList
    plural: globalcontextentries
    shortNames:
    - gctxentry
    singular: globalcontextentry
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.apiCall.refreshInterval
      name: Refresh Interval
      type: string
    - jsonPath: .status.lastRefreshTime
      name: Last Refresh
      type: date
    name: v2
    schema:
      openAPIV3Schema:
        description: Data that is kept in memory for every policy to read.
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
            description: The data to keep.
            oneOf:
            - required:
              - kubernetesResource
            - required:
              - apiCall
            properties:
              apiCall:
                description: A call to repeat.
                properties:
                  data:
                    description: The fields of a POST's JSON body.
                    items:
                      description: One field of a request body.
                      properties:
                        key:
                          description: Its name.
                          type: string
                        value:
                          description: Its value.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - key
                      - value
                      type: object
                    type: array
                  method:
                    default: GET
                    description: The HTTP method.
                    enum:
                    - GET
                    - POST
                    type: string
                  refreshInterval:
                    default: 10m
                    description: The time between calls, such as `30s`.
                    format: duration
                    type: string
                  retryLimit:
                    default: 3
                    description: How often a failing call is tried.
                    format: int64
                    minimum: 1
                    type: integer
                  service:
                    description: A service to call instead.
                    properties:
                      caBundle:
                        description: PEM certificates to trust.
                        type: string
                      headers:
                        description: Headers to send.
                        items:
                          description: One request header.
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
                        description: The whole URL.
                        type: string
                    required:
                    - url
                    type: object
                  urlPath:
                    description: A path on the API server.
                    type: string
                type: object
              kubernetesResource:
                description: Resources to watch.
                properties:
                  group:
                    description: The API group; absent for the core group.
                    type: string
                  namespace:
                    description: One namespace; absent for all.
                    type: string
                  resource:
                    description: The plural resource name.
                    type: string
                  version:
                    description: The API version.
                    type: string
                required:
                - version
                - resource
                type: object
              projections:
                description: Named views of the data.
                items:
                  description: A named view of an entry's data.
                  properties:
                    jmesPath:
                      description: Applied to the data.
                      type: string
                    name:
                      description: The view's name.
                      type: string
                  required:
                  - name
                  - jmesPath
                  type: object
                type: array
            type: object
          status:
            description: When the data was last read.
            properties:
              conditions:
                description: Whether the data can be read.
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
              lastRefreshTime:
                description: When the data was last read.
                format: date-time
                type: string
              ready:
                description: Older form of the Ready condition.
                type: boolean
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
    - jsonPath: .spec.apiCall.refreshInterval
      name: Refresh Interval
      type: string
    - jsonPath: .status.lastRefreshTime
      name: Last Refresh
      type: date
    deprecated: true
    name: v2alpha1
    schema:
      openAPIV3Schema:
        description: Data that is kept in memory for every policy to read.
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
            description: The data to keep.
            oneOf:
            - required:
              - kubernetesResource
            - required:
              - apiCall
            properties:
              apiCall:
                description: A call to repeat.
                properties:
                  data:
                    description: The fields of a POST's JSON body.
                    items:
                      description: One field of a request body.
                      properties:
                        key:
                          description: Its name.
                          type: string
                        value:
                          description: Its value.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - key
                      - value
                      type: object
                    type: array
                  method:
                    default: GET
                    description: The HTTP method.
                    enum:
                    - GET
                    - POST
                    type: string
                  refreshInterval:
                    default: 10m
                    description: The time between calls, such as `30s`.
                    format: duration
                    type: string
                  retryLimit:
                    default: 3
                    description: How often a failing call is tried.
                    format: int64
                    minimum: 1
                    type: integer
                  service:
                    description: A service to call instead.
                    properties:
                      caBundle:
                        description: PEM certificates to trust.
                        type: string
                      headers:
                        description: Headers to send.
                        items:
                          description: One request header.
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
                        description: The whole URL.
                        type: string
                    required:
                    - url
                    type: object
                  urlPath:
                    description: A path on the API server.
                    type: string
                type: object
              kubernetesResource:
                description: Resources to watch.
                properties:
                  group:
                    description: The API group; absent for the core group.
                    type: string
                  namespace:
                    description: One namespace; absent for all.
                    type: string
                  resource:
                    description: The plural resource name.
                    type: string
                  version:
                    description: The API version.
                    type: string
                required:
                - version
                - resource
                type: object
              projections:
                description: Named views of the data.
                items:
                  description: A named view of an entry's data.
                  properties:
                    jmesPath:
                      description: Applied to the data.
                      type: string
                    name:
                      description: The view's name.
                      type: string
                  required:
                  - name
                  - jmesPath
                  type: object
                type: array
            type: object
          status:
            description: When the data was last read.
            properties:
              conditions:
                description: Whether the data can be read.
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
              lastRefreshTime:
                description: When the data was last read.
                format: date-time
                type: string
              ready:
                description: Older form of the Ready condition.
                type: boolean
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
    - jsonPath: .spec.apiCall.refreshInterval
      name: Refresh Interval
      type: string
    - jsonPath: .status.lastRefreshTime
      name: Last Refresh
      type: date
    name: v2beta1
    schema:
      openAPIV3Schema:
        description: Data that is kept in memory for every policy to read.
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
            description: The data to keep.
            oneOf:
            - required:
              - kubernetesResource
            - required:
              - apiCall
            properties:
              apiCall:
                description: A call to repeat.
                properties:
                  data:
                    description: The fields of a POST's JSON body.
                    items:
                      description: One field of a request body.
                      properties:
                        key:
                          description: Its name.
                          type: string
                        value:
                          description: Its value.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - key
                      - value
                      type: object
                    type: array
                  method:
                    default: GET
                    description: The HTTP method.
                    enum:
                    - GET
                    - POST
                    type: string
                  refreshInterval:
                    default: 10m
                    description: The time between calls, such as `30s`.
                    format: duration
                    type: string
                  retryLimit:
                    default: 3
                    description: How often a failing call is tried.
                    format: int64
                    minimum: 1
                    type: integer
                  service:
                    description: A service to call instead.
                    properties:
                      caBundle:
                        description: PEM certificates to trust.
                        type: string
                      headers:
                        description: Headers to send.
                        items:
                          description: One request header.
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
                        description: The whole URL.
                        type: string
                    required:
                    - url
                    type: object
                  urlPath:
                    description: A path on the API server.
                    type: string
                type: object
              kubernetesResource:
                description: Resources to watch.
                properties:
                  group:
                    description: The API group; absent for the core group.
                    type: string
                  namespace:
                    description: One namespace; absent for all.
                    type: string
                  resource:
                    description: The plural resource name.
                    type: string
                  version:
                    description: The API version.
                    type: string
                required:
                - version
                - resource
                type: object
              projections:
                description: Named views of the data.
                items:
                  description: A named view of an entry's data.
                  properties:
                    jmesPath:
                      description: Applied to the data.
                      type: string
                    name:
                      description: The view's name.
                      type: string
                  required:
                  - name
                  - jmesPath
                  type: object
                type: array
            type: object
          status:
            description: When the data was last read.
            properties:
              conditions:
                description: Whether the data can be read.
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
              lastRefreshTime:
                description: When the data was last read.
                format: date-time
                type: string
              ready:
                description: Older form of the Ready condition.
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
