# Checks that a skill reaches a model. The file is in agentic-orchestration's format, which Skillwave reads as it is.
#
#   skillwave run config/workflows/workflow_agent_skills_smoke.yaml               # needs OPENAI_API_KEY
#   skillwave run config/workflows/workflow_agent_skills_smoke.yaml --model echo  # no model: prints the prompt
meta:
  summary: Shows that the text of an attached skill reaches the model

workflow:
  name: agent-skills-smoke
  process: sequential
  topic: skill delivery

  agent_providers:
    - id: checker
      type: openai
      model: gpt-4o-mini
      role: Installation checker
      goal: Show that attached instructions arrive
      backstory: You do what your instructions say, and add nothing.

  tasks:
    # Only the skill knows the marker, so an answer that has it proves that the skill arrived.
    - id: check_skill
      agent_provider_id: checker
      skills: [echo_skill]
      description: This is a check of {topic}. Do what the attached skill asks.
      expected_output: The marker that the skill asks for, and one sentence on what was checked.
