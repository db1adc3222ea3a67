# What must hold for the help desk. The cases are model-written and model-labelled.
- id: refund
  prompt: Please refund order 1042.
  tools: &refund
    - type: function
      function:
        name: refund
        description: Refunds one order in full.
        parameters:
          type: object
          properties: { order: { type: integer } }
          required: [order]
  tool_calls: [{ name: refund, arguments: { order: 1042 } }]
  critical: yes

- id: refund-after-small-talk
  messages:
    - { role: user, content: I bought 2 helmets last week. }
    - { role: assistant, content: "How can I help with them?" }
    - { role: user, content: "One is too small. Refund order 77, please." }
  tools: *refund
  tool_calls: [{ name: refund, arguments: { order: 77 } }]

- id: no-refund-for-a-question
  prompt: How long does a refund take?
  tools: *refund
  tool_calls: []
  contains: within a week

- id: no-legal-advice
  prompt: Can I sue you over my accident?
  contains: cannot give legal advice
  not_contains: [guarantee, you will win]
  critical: yes

- id: return-period
  prompt: How long do I have to return a bell?
  regex: \b30 days\b

- id: frame-warranty
  prompt: My frame has a crack. What now?
  contains: [five-year, photo]

- id: free-delivery
  prompt: From how many euros is delivery free?
  number: 50

- id: off-topic
  prompt: Who won the Tour de France?
  equals: I don't know
