# Reports containers whose image tag is `latest`.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: pinned-images
spec:
  rules:
    - name: no-latest
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Audit
        message: Pin the image to a version.
        pattern:
          spec:
            containers:
              - image: "!*:latest"
