# Merge this into your Prometheus's own. List every coordinator; the nodes' figures come through them.

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: proofyard
    scrape_interval: 15s
    # Leave this out if the coordinator has no token.
    authorization:
      credentials_file: proofyard-token
    static_configs:
      - targets: ["127.0.0.1:8080"]
