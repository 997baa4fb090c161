version: v2
clean: true
inputs:
  - directory: proto
plugins:
  - local: node_modules/.bin/protoc-gen-ts_proto
    out: proto/generated
    opt:
      - outputServices=grpc-js
      - oneof=unions-value
      - importSuffix=.ts
      - esModuleInterop=true
      - outputJsonMethods=false
      - outputPartialMethods=false
      - enumsAsLiterals=true
      - exportCommonSymbols=false
      - annotateFilesWithVersion=false
