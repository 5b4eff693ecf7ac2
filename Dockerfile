# The full image has the compiler that better-sqlite3 needs where it has no prebuilt binary.
FROM node:20-bookworm AS build
WORKDIR /skerry
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:20-bookworm-slim
WORKDIR /skerry
COPY --from=build /skerry/package.json ./
COPY --from=build /skerry/node_modules node_modules
COPY --from=build /skerry/dist dist
RUN ln -s /skerry/dist/skerry.js /usr/local/bin/skerry && install -d -o node -g node -m 0700 /data
USER node
ENV SKERRY_DATA=/data SKERRY_HOST=0.0.0.0
VOLUME /data
EXPOSE 5454 5455
HEALTHCHECK --interval=5s --timeout=10s --start-period=30s CMD ["skerry", "health"]
ENTRYPOINT ["skerry"]
CMD ["serve"]
