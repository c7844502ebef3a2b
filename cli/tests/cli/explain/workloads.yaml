apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
spec:
  containers:
    - name: app
      image: registry.example/app:1
      ports:
        - containerPort: 8080
    - name: proxy
      image: nginx:latest
      ports:
        - containerPort: 80
      securityContext:
        privileged: true
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata: {name: trial, namespace: lab}
    spec: {hostPID: true, containers: [{name: app, image: busybox}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api, namespace: shop}
    spec:
      template:
        spec:
          containers:
            - name: app
