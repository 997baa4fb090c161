# More model-labelled tasks, for tuning only. They name none of the skills of tasks.yaml.
tasks:
  - spark-training-gotchas: Training on my DGX Spark dies at startup and I can't tell why, is there a preflight check?
  - pptx-slide-specification: Write the JSON with exact x and y positions for each shape on the slides
  - incident-runbook-templates: Write step-by-step instructions for whoever gets paged when the database goes down
  - visual-edit-precision: I circled the button in this screenshot, move just that one a bit to the left
  - javascript-testing-patterns: Add jest tests for this function and mock the fetch call
  - code-review-excellence: How do I give useful comments on a colleague's PR without being harsh?
  - langchain-architecture: Build an agent with tools and memory in LangGraph
  - python-testing-patterns: Parametrize these pytest cases and share a fixture between them
  - multi-cloud-architecture: We don't want to be locked in to AWS, how would we also run on Azure?
  - protocol-reverse-engineering: I have a pcap from a smart bulb, work out the message format
  - social-publishing: Queue this announcement for LinkedIn and Instagram tomorrow morning
  - ml-pipeline-workflow: Automate retraining and shipping our churn model from raw data to production
  - architecture-decision-records: Write down why we chose Kafka over RabbitMQ so that we remember the decision
  - e2e-testing-patterns: Our browser tests fail randomly in CI
  - task-coordination-strategies: Break this epic into tasks for my agents and work out what blocks what
  - employment-contract-templates: Draft an offer letter for a new engineer
  - hybrid-cloud-networking: Link our office datacenter to AWS over a private connection
  - web-component-design: Design the props and slots of a reusable Vue dropdown
  - linkerd-patterns: Install linkerd and inject the proxy into our namespace
  - before-you-build: I've got an idea for a SaaS, is it worth building or will nobody pay?
  - react-native-architecture: Structure an Expo app that keeps working without a connection
  - api-design-principles: How should I name endpoints and do pagination and versioning?
  - trace-to-training-data: Turn our graded production logs into examples for fine-tuning
  - mobile-ios-design: Make a tab bar for my iPhone app that feels native
  - go-concurrency-patterns: Fan out work to a pool of goroutines and cancel them cleanly
  - python-code-style: Set up ruff and agree on docstring and naming rules
  - openapi-spec-generation: Produce swagger docs from our endpoints
  - security-requirement-extraction: Turn our threat model into user stories with acceptance criteria
  - billing-automation: Send invoices every month and chase failed card payments
  - python-resource-management: Make sure that connections always get closed in my Python code, using a with block
  - startup-metrics-framework: Work out our CAC, LTV and burn multiple before the Series A
  - sql-optimization-patterns: This SELECT takes 40 seconds, which index is missing?
  - parallel-debugging: There are three possible causes for this bug, investigate them all at the same time
  - accessibility-compliance: Add aria labels and keyboard focus handling to this modal
  - web3-testing: Fork mainnet and test my contract with Foundry
  - finetuning-method-selection: Should I even finetune, or is prompting enough?
  - multi-reviewer-patterns: Merge the findings of several reviewers and remove the duplicates
  - hads: Reformat our docs so that both people and LLMs can read them with few tokens
  - microservices-patterns: Break our monolith up into services
  - checkpoint-promotion: The training run is done, is this checkpoint safe to ship or did it forget things?
  - eval-harness-first: Before tuning I want a golden set and a judge that agrees with human labels
  - team-composition-patterns: How many agents should I spawn for this and in which roles?
  - grafana-dashboards: Make a Graphana board with panels for CPU and request rate
  - nft-standards: Mint a collection of 10,000 collectibles with royalties
  - python-design-patterns: This Python class does way too much, split up its responsibilities
  - block-no-verify-hook: Stop Claude from bypassing my precommit hooks
  - anti-reversing-techniques: This malware sample detects my debugger and is packed
  - python-performance-optimization: My Python script is really slow, find the hot spots
  - attack-tree-construction: Map all the ways that an attacker could take over an account
  - airflow-dag-patterns: Schedule a nightly ETL DAG that waits for a file to land
  - changelog-automation: Generate release notes from our commit messages
  - database-migration: Rename a column in production without downtime
  - python-packaging: Get my library onto PyPI
  - pci-compliance: What do we have to do if we store credit card numbers?
  - on-call-handoff-patterns: My oncall week ends today, write a summary for the next person
  - architecture-patterns: Keep the business logic apart from the framework using ports and adapters
  - wcag-audit-patterns: Run an a11y audit of our website and list the violations
  - async-python-patterns: Download a thousand URLs concurrently with aiohttp
  - postgresql-table-design: Which column types and constraints should my Postgres orders table have?
  - grpo-rlvr-training: Use RL to teach the model maths, rewarding correct answers
  - helm-chart-scaffolding: Package our app as a chart with values per environment
  - auth-implementation-patterns: Add sign in with Google and refresh tokens
  - workflow-patterns: Do the next task in the Conductor plan test-first and checkpoint the phase
  - postmortem-writing: Write up yesterday's outage with a timeline and lessons, blaming nobody
  - market-sizing-analysis: How big is the market for pet insurance software?
  - mtls-configuration: Make our services verify each other with client certs
  - dataset-curation: Clean my JSONL and apply the chat template before training
  - shellcheck-configuration: Lint our shell scripts in CI and silence SC2086
  - memory-safety-patterns: Get rid of the use-after-free bugs in our C++ code
  - dbt-transformation-patterns: Organise our dbt staging and mart models and make them incremental
  - saga-orchestration: If shipping fails, undo the payment and the stock reservation in the other services
  - prompt-engineering-patterns: The model keeps ignoring my instructions, improve the system prompt with some examples
  - review-agent-setup: Require a human to approve before the AI agent posts reviews or merges
  - bazel-build-optimization: Speed up bazel with a remote cache
  - github-actions-templates: Run the tests on every push to GitHub across three Node versions
  - turborepo-caching: Why does turbo keep missing the cache?
  - secrets-management: >-
      Goal: get the database password and the deploy token out of the repository. Context: a contractor who left last
      spring pasted both into the build configuration, and the auditors arrive on Monday. Constraints: the nightly
      release must keep working, and nobody on the team has used Vault before. Done when no credential is in plain text
      and each can be rotated without a code change.
  - cost-optimization: >-
      Finance came to me this morning rather upset, because what we pay Amazon has gone up by sixty percent since March
      and nobody can explain it. I suspect oversized instances and forgotten volumes left by the data science people.
      Could you look at where the cloud spending goes and propose savings that I can present on Thursday?
  - secrets-management: Our API keys are committed in the pipeline config, move them somewhere safe and rotate them
  - cost-optimization: Our AWS bill doubled, help me cut it
unrelated:
  - >-
    My sister is getting married in June at a vineyard near the coast, and I promised to organize the rehearsal dinner
    for about forty guests. Two of them are vegan and one has a nut allergy. Suggest a menu with three courses, a
    seating plan that keeps my uncles apart, and a rough schedule for the evening, including speeches and music.
  - >-
    Goal: write an essay on the fall of the Roman Empire for a history class. Context: the reader is a teacher who
    values primary sources and a clear argument. Constraints: at most two thousand words, and cover the economy, the
    army and religion. Done when the essay has an introduction, three sections and a conclusion.
  - >-
    We moved into an old house last winter and the garden is a mess. The soil is heavy clay, the north side gets almost
    no sun, and the fence is falling over. I would like vegetables, a few fruit trees and somewhere for the children to
    play. Tell me what to do in which month, and what tools I should buy first.
  - Find me a cheap flight to Rome
  - What is the capital of Australia?
  - Design a tattoo of a dragon
  - Review this restaurant for my food diary
  - How do I remove a wasp nest from the roof?
  - Write a bedtime story about a brave rabbit
  - My landlord won't return my deposit
  - Solve this quadratic equation for my homework
  - Best exercises for lower back pain
  - Knit a scarf with a cable pattern
  - Organize a birthday party for a six year old
  - Is a python a venomous snake?
  - Get the rust off my bicycle chain
  - What time does the pharmacy close?
  - Summarize the plot of Hamlet
  - do it
  - Convert 3 cups of flour to grams
  - Improve my tennis serve
  - Quelle est la meilleure saison pour visiter la Bretagne ?
  - Help me memorize the periodic table
