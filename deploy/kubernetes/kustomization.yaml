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

# Its name gets a hash of the file, so an edit replaces the pods.
configMapGenerator:
  - name: rowcast
    files:
      - worker.properties

# Set newName and newTag to where you pushed the image.
images:
  - name: rowcast
    newName: rowcast
    newTag: latest
