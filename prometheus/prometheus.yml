# A whole configuration for Prometheus. To add gavial to one that you have, copy the rule file's
# line and the job.
rule_files:
  - gavial.rules.yml

scrape_configs:
  - job_name: gavial
    scrape_interval: 15s
    http_sd_configs:
      - url: http://localhost:9798/discovery
