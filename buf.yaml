version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
  # One two-way stream carries many kinds of message each way, so neither is a request or a response.
  except: [RPC_REQUEST_STANDARD_NAME, RPC_RESPONSE_STANDARD_NAME]
