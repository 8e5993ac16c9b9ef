apiVersion: 1
providers:
  - name: rowcast
    type: file
    options:
      path: /etc/grafana/dashboards
