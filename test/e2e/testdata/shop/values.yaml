image: registry.example.com/lab/workload:v1
command: serve
host: ""
# The update drops this ConfigMap.
legacy: true
volume: false
# What the migration fetches. It fails unless the old version answers there.
migrate: http://shop:9090
