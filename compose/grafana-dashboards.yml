apiVersion: 1
providers:
  - name: knowsvc
    type: file
    options: {path: /etc/knowsvc}
