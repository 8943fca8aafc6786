# Fumehood itself: the api, the worker and the command line. The build context is the checkout.
ARG NODE_IMAGE=node:24-trixie-slim
FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund && chmod -R a+rX .

FROM ${NODE_IMAGE}
COPY --from=build /app /app
RUN ln -s /app/dist/cli/main.js /usr/local/bin/fumehood && install -d -o node -g node -m 700 /data \
  && install -d -o node -g node -m 2770 /storage
ENV NODE_ENV=production FUMEHOOD_DATA_DIR=/data FUMEHOOD_HOST=0.0.0.0 FUMEHOOD_METRICS_HOST=0.0.0.0 FUMEHOOD_WORKER_HOST=0.0.0.0
USER node
EXPOSE 8080 9464
ENTRYPOINT ["fumehood"]
CMD ["api"]
