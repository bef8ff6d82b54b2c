# docs/rules.md says how to write it. Check it with: handback policy check policy.yaml
rules:
  - name: refunds
    request: { method: POST, url: "https://shop.example/orders/*/refund" }
    then: ask
