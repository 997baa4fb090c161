# The one image, for the controller, the workers and the command. From the repository's root:
#   docker build -f deploy/Dockerfile -t skillwave .
FROM node:24-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts && npm cache clean --force
COPY . .
RUN npm run build

FROM node:24-slim
# The worker checks out workspaces, and this is also the tool container's image where a step names none.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git libnss-wrapper openssh-client tini \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=build /src/package.json /src/LICENSE /src/deploy/copy-runner ./
COPY --from=build /src/deploy/ssh /usr/local/bin/
COPY --from=build /src/config config
COPY --from=build /src/dist dist
RUN ln -s /app/dist/skillwave.js /usr/local/bin/skillwave && install -d -o 1000 -g 1000 compile-cache
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 1000:1000
ENV NODE_COMPILE_CACHE=/app/compile-cache
# Node keys its compile cache by path and user, so it is made here, as the user that workers run as.
RUN node /app/dist/worker.js --warm && skillwave --help >/dev/null
CMD ["skillwave", "--help"]
