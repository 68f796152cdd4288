# The scenarios that the gateway is meant to fail. The suite also fails if one of them passes.
server:
  # Policy governs tools only, so resources and prompts, and their completion, are not exposed.
  - completion-complete
  - prompts-get-embedded-resource
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-with-image
  - prompts-list
  - resources-list
  - resources-read-binary
  - resources-read-text
  - resources-templates-read
  - resources-subscribe
  - resources-unsubscribe

  # An upstream is shared between sessions, and its log names no call.
  - logging-set-level
  - tools-call-with-logging

  # Sampling would let an upstream prompt the agent's model outside any decision.
  - tools-call-sampling
