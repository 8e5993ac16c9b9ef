apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml

labels:
  - pairs:
      app.kubernetes.io/name: rowcast
    includeSelectors: true

# The ConfigMap's name includes a hash of the file, so editing the file replaces the pods.
configMapGenerator:
  - name: rowcast
    files:
      - worker.properties

# Set newName and newTag to where you pushed the image.
images:
  - name: rowcast
    newName: rowcast
    newTag: latest
