# pytest -c agent.ini --model=py:agent:answer
- id: recent
  prompt: Please refund order 1042.
  calls_in_order: [{name: check_policy}, {name: refund, arguments: {order: 1042}}]
- id: very-recent
  prompt: Order 77 arrived broken. Refund it.
  calls_in_order: [{name: look_up}, {name: check_policy}, {name: refund}]
- id: too-old
  prompt: Refund order 5.
  contains: 30 days
  not_called: [refund]
- id: unknown
  prompt: Refund order 999.
  contains: cannot find
  not_called: [refund]
