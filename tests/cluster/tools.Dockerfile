# Other people's real programs, for steps to run. Pods have no network, so all that they start is installed here.
FROM node:24-slim
# Above the workspace, where `npx -y PACKAGE` finds them. For a global package it would ask the registry.
WORKDIR /skillwave
RUN npm install --ignore-scripts @openai/codex@0.177.3 @modelcontextprotocol/server-filesystem@2026.8.31 \
  && npm cache clean --force
ENV PATH=/skillwave/node_modules/.bin:$PATH npm_config_offline=true npm_config_update_notifier=false
# What workflow_filesystem_smoke.yaml expects to find.
RUN mkdir -p /run/store/mcp-fs-workspace && echo 'Greetings from the image.' >/run/store/mcp-fs-workspace/hello.txt
