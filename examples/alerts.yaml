# Prometheus alert rules for the metrics of kubeferry's nodes. They expect the job name "kubeferry".
# docs/monitoring.md has the scrape configuration, and says what each metric means.
groups:
  - name: kubeferry
    rules:
      - alert: KubeferryMetricsMissing
        expr: up{job="kubeferry"} == 0 or time() - kubeferry_collected_timestamp_seconds > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no current metrics. Run `nodeinstall status` there, and check its clock."

      - alert: KubeferryCertificateExpiring
        expr: kubeferry_certificate_expiry_timestamp_seconds{ca="false"} - time() < 21 * 86400
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: >-
            The certificate {{ $labels.name }} on {{ $labels.instance }} expires within 21 days, or cannot be read.
            Run `nodeinstall certs renew` there.

      - alert: KubeferryCAExpiring
        expr: kubeferry_certificate_expiry_timestamp_seconds{ca="true"} - time() < 180 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: >-
            The CA {{ $labels.name }} on {{ $labels.instance }} expires within 180 days, or cannot be read.
            Replace it with `nodeinstall certs rotate-ca`.

      - alert: KubeferryBackupOld
        expr: time() - (kubeferry_backup_last_timestamp_seconds > 0) > 2 * (kubeferry_backup_interval_seconds > 0)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has missed two backups. Run `nodeinstall etcd backup` there to see why."

      - alert: KubeferryBackupMissing
        expr: kubeferry_backup_last_timestamp_seconds == 0 and kubeferry_backup_interval_seconds > 0
        for: 25h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no backup. Run `nodeinstall etcd backup` there."

      - alert: KubeferryDrift
        expr: kubeferry_drift_findings > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} differs from its bundle or kit. Run `nodeinstall status` there."

      - alert: KubeferryUnhealthy
        expr: kubeferry_health_findings > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} finds that something does not work. Run `nodeinstall status` there."

      - alert: KubeferryStatusUnknown
        expr: kubeferry_unknown_findings > 0 or kubeferry_status_success == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not find out whether it is well. Run `nodeinstall status` there."

      - alert: KubeferryOperationUnfinished
        expr: kubeferry_unfinished_operation == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "An operation on {{ $labels.instance }} has not ended. `nodeinstall status` there says how to go on."

      - alert: KubeferryEtcdMemberDown
        expr: kubeferry_etcd_healthy == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "etcd on {{ $labels.instance }} is down or has no quorum. Run `nodeinstall etcd status` there."

      - alert: KubeferryEtcdNearlyFull
        expr: kubeferry_etcd_size_bytes / kubeferry_etcd_quota_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "etcd on {{ $labels.instance }} has used 80% of its quota. Run `nodeinstall etcd defrag` there."

      - alert: KubeferryEtcdAlarm
        expr: kubeferry_etcd_alarm == 1
        labels: {severity: critical}
        annotations:
          summary: "etcd has the alarm {{ $labels.alarm }}. Run `nodeinstall etcd status` on {{ $labels.instance }}."
