/** Common software terms, as people type them. The vocabulary is independent of any skill library. */
export interface Vocabulary {
  /** One group per line, of words and two-word phrases that mean the same thing. */
  same: string;
  /** One group per line, of words that are often used interchangeably. */
  alike: string;
  /** Lines of `narrow, narrow > broad, broad`. A tool implies its domain, but not the reverse. */
  implies: string;
}

const same = `
  kubernetes, k8s, kube
  javascript, js, ecmascript
  typescript, ts
  python, py
  golang, go
  nodejs, node
  nextjs, next js
  postgresql, postgres, pg, psql
  mongodb, mongo
  terraform, tf
  database, db
  repository, repo
  configuration, config, cfg
  environment, env
  variable, var
  documentation, docs, doc
  dependency, deps, dep
  library, lib
  package, pkg
  application, app
  specification, spec
  production, prod
  development, dev
  infrastructure, infra
  performance, perf
  authentication, auth, authn
  authorization, auth, authz
  accessibility, a11y
  internationalization, i18n
  localization, l10n
  observability, o11y
  opentelemetry, otel
  vulnerability, vuln
  certificate, cert
  credential, creds
  directory, folder, dir
  parameter, param
  message, msg
  asynchronous, async
  synchronize, sync
  analyze, analysis
  regex, regexp, regular expression
  pr, pull request, merge request, mr
  ci, continuous integration
  cd, continuous delivery, continuous deployment
  iac, infrastructure code
  ui, user interface
  ux, user experience
  cli, command line
  qa, quality assurance
  e2e, end end
  tdd, test driven
  ddd, domain driven
  adr, decision record
  rca, root cause
  sso, single sign
  mfa, 2fa
  rbac, role based
  ml, machine learning
  ai, artificial intelligence
  llm, language model
  eval, evaluation
  rl, reinforcement learning
  finetune, fine tune
  vm, virtual machine
  gcp, google cloud
  gh, github
  gha, github actions
  semver, semantic version
  powerpoint, pptx, ppt
  excel, xlsx, spreadsheet
  jpg, jpeg
  yaml, yml
  markdown, md
  tls, ssl
`;

const alike = `
  bug, defect, broken, crash
  debug, troubleshoot, diagnose, investigate
  error, exception, failure
  fix, repair, remediate
  slow, sluggish, latency, performance, bottleneck
  optimize, speed, faster, performance, tune
  upgrade, update, bump
  migrate, port, convert, move
  legacy, old, outdated, modernize
  refactor, restructure, rewrite, cleanup
  deploy, rollout, ship, release
  publish, release, distribute
  rollback, revert, undo
  recover, restore
  delete, remove, erase
  review, audit, inspect, assess
  validate, verify, check
  analyze, inspect, examine
  measure, evaluate, benchmark, metric
  calculate, compute, estimate
  choose, select, pick, decide
  scaffold, bootstrap, boilerplate, template, skeleton
  structure, organize, layout
  configuration, settings
  secret, credential, password, api key
  login, signin, authentication
  permission, authorization, access control
  secure, harden, protect
  vulnerability, exploit, cve
  attack, hack, breach, compromise
  malware, malicious, virus
  incident, outage, downtime
  runbook, playbook
  postmortem, retrospective, incident review
  handoff, handover
  reliability, availability, uptime
  monitor, observability, telemetry
  alert, alarm
  flaky, intermittent, transient
  concurrent, parallel, simultaneous
  schedule, cron, periodic
  job, task
  mock, stub, fake
  lint, static analysis
  convention, standard, guideline, style
  endpoint, api, route
  backend, server
  frontend, client side, ui
  website, site, web
  homepage, landing page
  mobile, phone, smartphone, tablet
  animation, motion, transition
  font, typography, typeface
  color, palette
  image, picture, photo
  chart, graph, plot, visualization
  slide, deck, presentation
  text, prose, writing
  cost, spend, expense, bill
  cheap, cost
  payment, pay, checkout, charge
  subscription, recurring
  forecast, projection
  company, business, startup
  competitor, competition, rival
  customer, user, client
  executive, leadership, stakeholder
  hire, recruit, headcount
  search, retrieval, lookup
  memory, ram
  binary, executable
  table, schema
  decompose, breakdown, split
  translate, localize
`;

const implies = `
  pytest, unittest, tox > python, test
  django, flask, fastapi > python, backend
  pip, pypi, poetry, virtualenv, venv, conda > python, package
  mypy, pyright > python, type
  ruff, flake8, pylint > python, lint
  pandas, numpy, asyncio, pydantic, celery > python
  jest, vitest, mocha > javascript, test
  playwright, cypress, selenium, puppeteer > e2e, test, browser
  eslint, prettier, biome > javascript, lint
  npm, yarn, pnpm > javascript, package, dependency
  express, fastify, koa, nestjs > nodejs, backend
  react, vue, svelte, angular > frontend, component
  css, sass, scss, tailwind, html > frontend, style
  button, modal, dropdown, navbar, sidebar, tooltip > ui, component
  swift, swiftui, iphone, ipad, xcode > ios, mobile
  kotlin, jetpack > android, mobile
  flutter, expo > mobile
  cargo, tokio, crate > rust
  goroutine > golang, concurrency
  csharp, nuget, blazor > dotnet
  maven, gradle, junit, spring > java
  bash, zsh, sh > shell, script
  mysql, postgres, postgresql, sqlite, mariadb > sql, database
  mongodb, redis, dynamodb, cassandra > database
  prisma, sqlalchemy, typeorm, sequelize, hibernate > orm, database
  alembic, flyway, liquibase > database, migration
  column > table, schema
  snowflake, bigquery, redshift, warehouse, etl > data, analytics
  pyspark, databricks > spark
  kafka, rabbitmq, sqs > queue, event, message
  pod, kubectl, kustomize, ingress, eks, gke, aks > kubernetes
  docker, dockerfile, podman > container
  aws, azure, gcp > cloud
  ec2, s3, lambda, rds > aws, cloud
  pulumi, cloudformation, opentofu, ansible > iac, infrastructure
  jenkins, circleci, buildkite > ci, pipeline
  commit, branch, rebase, stash, cherry pick > git
  hotfix > patch, release
  oauth, jwt, oidc, saml, sso > authentication
  xss, csrf, owasp, pentest, sql injection > security, vulnerability
  swagger > openapi
  rest, graphql, grpc > api
  datadog, grafana, prometheus, splunk > monitor, metric
  deadlock, mutex, race condition, thread > concurrency
  ghidra, disassemble, decompile > binary, reverse engineering
  pcap, wireshark, tcpdump > packet, network, protocol
  pager, pagerduty > oncall, incident
  oom > memory
  segfault, buffer overflow, dangling > memory, safety
  gpt, chatgpt, claude, gemini, llama, copilot, chatbot > llm, ai
  pytorch, torch, tensorflow, sklearn > ml, training
  ethereum, evm, solidity > blockchain, smart contract
  stripe, paypal, credit card > payment
  aria, wcag, screen reader, contrast > accessibility
  pii, gdpr, ccpa > privacy, personal data
  readme, docstring > documentation
`;

export const softwareVocabulary: Vocabulary = { same, alike, implies };

/** Words that could appear in any task. They affect ranking, but never show that a skill fits. */
export const GENERIC_WORDS = `
  add apply ask back bad based best better big build change check choose code create day decide different do easy end existing explain
  file find first fix follow full general generate go great handle high implement improve include inside instead keep
  large last level list little live long look low main manage month move name new next open part people pattern pick point
  practice problem project provide put real right run see set setup show simple skill small start step stop suggest
  support system task time today turn user week whole work write year
`;
