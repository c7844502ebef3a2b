apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: tags
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - name: outside-the-lab
      expression: object.metadata.namespace != 'lab'
  variables:
    - name: images
      expression: object.spec.containers.map(c, c.image)
  validations:
    - expression: size(variables.images) < 5
    - expression: >-
        variables.images.all(image,
          !image.endsWith(':latest'))
      message: Pin each image.
