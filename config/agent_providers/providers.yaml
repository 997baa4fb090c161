# Agents that any workflow may name. A catalog of your own replaces one by giving the same id.
agent_providers:
  - id: echo
    type: echo
    planner_hint: Uses no model and answers with its own prompt. Only for trying out a workflow, never for real work.

  - id: openai
    type: openai
    model: gpt-4o-mini
    role: Generalist
    goal: Do the task as it is asked, and say plainly what could not be done.
    planner_hint: A small hosted model for everyday writing, summaries and code. Needs OPENAI_API_KEY.

  - id: anthropic
    type: anthropic
    model: claude-sonnet-4-5
    role: Generalist
    goal: Do the task as it is asked, and say plainly what could not be done.
    planner_hint: A large hosted model for long documents, reviews and hard code. Needs ANTHROPIC_API_KEY.

  - id: ollama
    type: ollama
    model: llama3.2
    role: Generalist
    goal: Do the task as it is asked, and say plainly what could not be done.
    planner_hint: A small model on your own Ollama, at OLLAMA_HOST, for short tasks whose text must stay private.
