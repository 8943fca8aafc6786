# Generated from the routes' schemas by: npm run openapi
openapi: 3.1.0
info:
  title: Fumehood
  version: 0.1.0
  description: Runs code in a single-use hardened container, and says what happened.
  license:
    name: MIT
    identifier: MIT
components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: An API key, such as the one that the first start showed.
    apiKey:
      type: apiKey
      in: header
      name: X-API-Key
      description: The same key. One of the two is enough.
    accessToken:
      type: apiKey
      in: header
      name: X-Access-Token
      description: A sandbox's envdAccessToken.
    volumeToken:
      type: http
      scheme: bearer
      description: A volume's token.
  schemas:
    Activity:
      type: object
      properties:
        intervalMs:
          type: integer
        points:
          type: array
          items:
            type: object
            properties:
              at:
                type: string
                format: date-time
                description: The start of its interval.
              counts:
                type: object
                propertyNames:
                  type: string
                  enum:
                    - queued
                    - running
                    - succeeded
                    - wrong_output
                    - failed
                    - timed_out
                    - out_of_memory
                    - cancelled
                    - compile_error
                    - error
                additionalProperties:
                  type: integer
                description: How many executions ended with each status.
              p50Ms:
                description: From being queued to the result, to within about 10%. Null if none ended.
                type:
                  - number
                  - "null"
              p95Ms:
                type:
                  - number
                  - "null"
              p99Ms:
                type:
                  - number
                  - "null"
              queued:
                type: integer
                description: The most that were seen waiting, batches' included.
              readyWorkers:
                anyOf:
                  - type: integer
                  - type: "null"
                description: Null if no api was looking.
            required:
              - at
              - counts
              - p50Ms
              - p95Ms
              - p99Ms
              - queued
              - readyWorkers
          description: Oldest first. The last interval is still under way.
      required:
        - intervalMs
        - points
    AdminBatch:
      type: object
      properties:
        keyName:
          type: string
        id:
          type: string
        status:
          type: string
          enum:
            - running
            - ended
            - cancelled
          description: It is running until every execution has a result.
        total:
          type: integer
        counts:
          type: object
          propertyNames:
            type: string
            enum:
              - queued
              - running
              - succeeded
              - wrong_output
              - failed
              - timed_out
              - out_of_memory
              - cancelled
              - compile_error
              - error
          additionalProperties:
            type: integer
          description: How many have each status. They add up to total.
        metadata:
          type: object
          propertyNames:
            type: string
          additionalProperties:
            type: string
        createdAt:
          type: string
          format: date-time
        finishedAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
        expiresAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
      required:
        - keyName
        - id
        - status
        - total
        - counts
        - metadata
        - createdAt
        - finishedAt
        - expiresAt
    AdminExecution:
      type: object
      properties:
        keyName:
          type: string
        id:
          type: string
        batchId:
          description: Present if it is a part of a batch.
          type: string
        index:
          description: Its place in that batch, from 0.
          type: integer
        approvalId:
          description: Present if an ask rule held it. It stays queued until a person approves.
          type: string
        status:
          type: string
          enum:
            - queued
            - running
            - succeeded
            - wrong_output
            - failed
            - timed_out
            - out_of_memory
            - cancelled
            - compile_error
            - error
        exitCode:
          anyOf:
            - type: integer
            - type: "null"
          description: Null after a signal.
        signal:
          description: Such as SIGSEGV.
          type:
            - string
            - "null"
        timedOut:
          type:
            - boolean
            - "null"
        oomKilled:
          anyOf:
            - type: boolean
              description: The kernel killed one of its processes for memory.
            - type: "null"
        stdoutBytes:
          anyOf:
            - type: integer
              description: All that was written, kept or not.
            - type: "null"
        stdoutTruncated:
          type:
            - boolean
            - "null"
        stderrBytes:
          anyOf:
            - type: integer
            - type: "null"
        stderrTruncated:
          type:
            - boolean
            - "null"
        peakMemoryBytes:
          anyOf:
            - type: integer
            - type: "null"
          description: The largest resident set among the program's processes.
        timing:
          anyOf:
            - type: object
              properties:
                queueMs:
                  type: number
                startMs:
                  description: Getting the container and placing the files.
                  type:
                    - number
                    - "null"
                runMs:
                  type:
                    - number
                    - "null"
                cpuMs:
                  type:
                    - number
                    - "null"
                totalMs:
                  type: number
                  description: From acceptance to the stored result.
              required:
                - queueMs
                - startMs
                - runMs
                - cpuMs
                - totalMs
            - type: "null"
        isolation:
          anyOf:
            - type: object
              properties:
                engine:
                  type: string
                runtime:
                  type: string
                image:
                  type: string
                egress:
                  type: array
                  items:
                    type: string
                  description: The hosts that it could reach.
              required:
                - engine
                - runtime
                - image
                - egress
            - type: "null"
        warm:
          anyOf:
            - type: boolean
              description: Its container was started before it was needed.
            - type: "null"
        hints:
          anyOf:
            - type: array
              items:
                type: object
                properties:
                  code:
                    type: string
                    enum:
                      - network_disabled
                      - egress_denied
                      - import_denied
                      - read_only_filesystem
                      - disk_full
                      - pids_limit
                      - memory_limit
                      - time_limit
                      - cpu_time_limit
                      - starved
                      - stack_overflow
                      - output_truncated
                      - missing_package
                      - no_stdin
                      - cannot_start
                      - vm_failed
                  message:
                    type: string
                required:
                  - code
                  - message
              description: "For the model: which wall it hit, and what to do instead."
            - type: "null"
        error:
          anyOf:
            - type: object
              properties:
                code:
                  type: string
                  enum:
                    - queue_timeout
                    - worker_lost
                    - engine_failed
                    - storage_failed
                    - worker_refused
                    - checker_failed
                    - not_approved
                    - internal_error
                message:
                  type: string
                retryable:
                  type: boolean
              required:
                - code
                - message
                - retryable
            - type: "null"
          description: With the status error. The cause is the service, the checker or a person's denial, never the program.
        language:
          type:
            - string
            - "null"
        template:
          type: string
        limits:
          type: object
          properties:
            timeoutMs:
              type: integer
              minimum: 1
              description: Wall time of the program, for each case. Queueing, start-up and compiling do not count.
            totalTimeoutMs:
              type: integer
              minimum: 1
              description: Wall time of all the cases together. Those left over are skipped.
            cpuMs:
              description: CPU time of the program and all that it starts, for each case. By default there is no such limit.
              type: integer
              minimum: 1
            memoryMb:
              type: integer
              minimum: 16
              description: MiB for the program, its children and its files in /tmp. No swap.
            stackMb:
              type: integer
              minimum: 1
              description: MiB for the stack. What is used of it counts as memory.
            cpus:
              type: number
              minimum: 0.1
              description: Cores, or a fraction of one.
            pids:
              type: integer
              minimum: 8
              description: Processes and threads at once.
            diskMb:
              type: integer
              minimum: 1
              description: MiB in /tmp, which holds the working directory. It must fit in memoryMb.
            artifactBytes:
              type: integer
              minimum: 0
              description: All the artifacts together.
            outputBytes:
              type: integer
              minimum: 1
              description: For each stream. Beyond it the head and the tail are kept, and the program runs on.
          required:
            - timeoutMs
            - totalTimeoutMs
            - memoryMb
            - cpus
            - pids
            - diskMb
            - artifactBytes
            - outputBytes
          description: As applied. An execution that version 0.1.0 accepted has no stackMb.
        outputEncoding:
          type: string
          enum:
            - utf8
            - base64
        metadata:
          type: object
          propertyNames:
            type: string
          additionalProperties:
            type: string
        attempts:
          type: integer
          description: How many times a worker has started it.
        createdAt:
          type: string
          format: date-time
        finishedAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
        expiresAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
      required:
        - keyName
        - id
        - status
        - exitCode
        - signal
        - timedOut
        - oomKilled
        - stdoutBytes
        - stdoutTruncated
        - stderrBytes
        - stderrTruncated
        - peakMemoryBytes
        - timing
        - isolation
        - warm
        - hints
        - error
        - language
        - template
        - limits
        - outputEncoding
        - metadata
        - attempts
        - createdAt
        - finishedAt
        - expiresAt
    AdminSandbox:
      type: object
      properties:
        id:
          type: string
        keyName:
          type: string
        template:
          type: string
        state:
          type: string
          enum:
            - running
            - paused
        worker:
          description: Null while it is stored, with no container.
          type:
            - string
            - "null"
        cpus:
          type: number
        memoryMb:
          type: integer
        metadata:
          type: object
          propertyNames:
            type: string
          additionalProperties:
            type: string
        startedAt:
          type: string
          format: date-time
        endAt:
          type: string
          format: date-time
          description: When it will time out, or expire if it is paused.
      required:
        - id
        - keyName
        - template
        - state
        - worker
        - cpus
        - memoryMb
        - metadata
        - startedAt
        - endAt
    AdminWorker:
      type: object
      properties:
        id:
          type: string
        host:
          type:
            - string
            - "null"
        ready:
          type: boolean
        whyNotReady:
          type:
            - string
            - "null"
        cpus:
          description: The most that it can give one execution.
          type:
            - number
            - "null"
        memoryMb:
          type:
            - number
            - "null"
        templates:
          type: array
          items:
            type: string
        faults:
          type: object
          propertyNames:
            type: string
          additionalProperties:
            type: string
          description: Why it cannot serve a template, by the name of that.
        runtimes:
          type: array
          items:
            type: string
          description: Those that a key requires, and that it has proved.
        sandboxRoom:
          type: integer
          description: How many more sandboxes it may hold.
        builds:
          type: integer
      required:
        - id
        - host
        - ready
        - whyNotReady
        - cpus
        - memoryMb
        - templates
        - faults
        - runtimes
        - sandboxRoom
        - builds
    Approval:
      type: object
      properties:
        id:
          type: string
        status:
          type: string
          enum:
            - pending
            - approved
            - denied
            - expired
            - withdrawn
          description: It is withdrawn if the caller stops waiting. Expired counts as denied.
        keyName:
          type: string
          description: The key that asks.
        executionId:
          type:
            - string
            - "null"
        sandboxId:
          type:
            - string
            - "null"
        rules:
          type: array
          items:
            type: string
          description: The ask rules that matched.
        template:
          type: string
        commands:
          type: array
          items:
            type: array
            items:
              type: string
          description: Each is an argv array, exactly as it will be started.
        cwd:
          description: Null for the usual working directory.
          type:
            - string
            - "null"
        env:
          type: object
          propertyNames:
            type: string
          additionalProperties:
            type: string
          description: The variables that the caller set, for the command or for its sandbox. They are dropped once it is answered.
        hosts:
          type: array
          items:
            type: string
          description: The hosts that an execution asked for, or the one that a sandbox is connecting to.
        otherInputs:
          type: array
          items:
            type: string
            enum:
              - code
              - args
              - checker
              - files
              - stdin
              - snapshot
              - secrets
              - terminal
          description: What else the program gets. For an execution, this approval's /request has all of it.
        createdAt:
          type: string
          format: date-time
        expiresAt:
          type: string
          format: date-time
          description: With no answer by then, it is denied.
        closedAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
        answeredBy:
          description: The admin key that answered. Null for the command line.
          type:
            - string
            - "null"
        reason:
          type:
            - string
            - "null"
      required:
        - id
        - status
        - keyName
        - executionId
        - sandboxId
        - rules
        - template
        - commands
        - cwd
        - env
        - hosts
        - otherInputs
        - createdAt
        - expiresAt
        - closedAt
        - answeredBy
        - reason
    AuditEntry:
      type: object
      properties:
        id:
          type: string
        at:
          type: string
          format: date-time
        category:
          type: string
          enum:
            - administration
            - approval
            - refusal
        action:
          type: string
          enum:
            - key.create
            - key.rotate
            - key.expire
            - key.revoke
            - execution.cancel
            - batch.cancel
            - sandbox.connect
            - sandbox.pause
            - sandbox.snapshot
            - sandbox.kill
            - approval.request
            - approval.approve
            - approval.deny
            - approval.expire
            - approval.withdraw
            - refusal.key
            - refusal.admin
            - refusal.policy
            - refusal.quota
        actor:
          description: The name of the key that acted. Null for the command line, a timeout, or no valid key.
          type:
            - string
            - "null"
        keyName:
          description: The name of the key that it concerns.
          type:
            - string
            - "null"
        subject:
          description: The id of an execution, a batch or an approval, or the start of a sandbox's.
          type:
            - string
            - "null"
        detail:
          type: string
          description: It can quote a caller's text.
        count:
          type: integer
          description: Above 1 for refusals in quick succession.
        address:
          description: The peer of the request's connection, which may be a proxy.
          type:
            - string
            - "null"
        requestId:
          type:
            - string
            - "null"
      required:
        - id
        - at
        - category
        - action
        - actor
        - keyName
        - subject
        - detail
        - count
        - address
        - requestId
    Batch:
      type: object
      properties:
        id:
          type: string
        status:
          type: string
          enum:
            - running
            - ended
            - cancelled
          description: It is running until every execution has a result.
        total:
          type: integer
        counts:
          type: object
          propertyNames:
            type: string
            enum:
              - queued
              - running
              - succeeded
              - wrong_output
              - failed
              - timed_out
              - out_of_memory
              - cancelled
              - compile_error
              - error
          additionalProperties:
            type: integer
          description: How many have each status. They add up to total.
        metadata:
          type: object
          propertyNames:
            type: string
          additionalProperties:
            type: string
        createdAt:
          type: string
          format: date-time
        finishedAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
        expiresAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
      required:
        - id
        - status
        - total
        - counts
        - metadata
        - createdAt
        - finishedAt
        - expiresAt
    BatchRequest:
      type: object
      properties:
        defaults:
          description: Fields for each execution that lacks them. limits, env and metadata are merged with the execution's.
          anyOf:
            - $ref: "#/components/schemas/ExecutionRequest"
            - type: "null"
        metadata:
          description: Up to 64 string pairs, handed back with the batch.
          anyOf:
            - type: object
              propertyNames:
                type: string
                minLength: 1
                maxLength: 256
              additionalProperties:
                type: string
                maxLength: 4096
            - type: "null"
        webhook:
          description: Gets the batch when its last execution has ended.
          anyOf:
            - type: object
              properties:
                url:
                  type: string
                  maxLength: 2048
                  description: The key's policy must have its host in webhookHosts.
                secret:
                  type: string
                  maxLength: 256
                  description: 'The key that signs each delivery: "whsec_", and random bytes in base64.'
              required:
                - url
                - secret
              additionalProperties: false
            - type: "null"
        retentionMs:
          description: "How long the results are kept after the batch's end. Default: 24 hours."
          anyOf:
            - type: integer
              minimum: 1000
              maximum: 604800000
            - type: "null"
        executions:
          minItems: 1
          maxItems: 100000
          type: array
          items:
            $ref: "#/components/schemas/ExecutionRequest"
      required:
        - executions
      additionalProperties: false
    EgressEntry:
      type: object
      properties:
        at:
          type: string
          format: date-time
          description: When the program asked. An entry is written when its connection has closed.
        executionId:
          type:
            - string
            - "null"
        sandboxId:
          type:
            - string
            - "null"
        buildId:
          description: Set if a step of a template's build asked.
          type: string
        host:
          description: Null if it named none that is valid, or for the rest of a flood.
          type:
            - string
            - "null"
        port:
          anyOf:
            - type: integer
            - type: "null"
        decision:
          type: string
          enum:
            - allowed
            - denied
        reason:
          type: string
          enum:
            - rule_matched
            - unresolved
            - unreachable
            - bad_certificate
            - idle
            - no_rule
            - not_requested
            - deny_rule
            - not_approved
            - no_answer
            - not_asked
            - private_address
            - name_mismatch
            - bad_request
            - secret_needs_tls
            - secret_missing
            - byte_limit
            - connection_limit
        rule:
          description: The rule that matched.
          type:
            - string
            - "null"
        address:
          description: The one that was dialled, or refused.
          type:
            - string
            - "null"
        secrets:
          type: array
          items:
            type: string
          description: The names of those that were sent.
        sentBytes:
          type: integer
        receivedBytes:
          type: integer
        durationMs:
          type: integer
        count:
          type: integer
          description: Above 1 for the same denial, repeated in quick succession.
      required:
        - at
        - executionId
        - sandboxId
        - host
        - port
        - decision
        - reason
        - rule
        - address
        - secrets
        - sentBytes
        - receivedBytes
        - durationMs
        - count
      examples:
        - at: 2026-12-01T09:00:00.000Z
          executionId: ex_3b9f0c1d2e4a5b6c7d8e9f01
          sandboxId: null
          host: example.com
          port: 443
          decision: denied
          reason: no_rule
          rule: null
          address: null
          secrets: []
          sentBytes: 0
          receivedBytes: 0
          durationMs: 0
          count: 1
    Execution:
      type: object
      properties:
        id:
          type: string
        batchId:
          description: Present if it is a part of a batch.
          type: string
        index:
          description: Its place in that batch, from 0.
          type: integer
        approvalId:
          description: Present if an ask rule held it. It stays queued until a person approves.
          type: string
        status:
          type: string
          enum:
            - queued
            - running
            - succeeded
            - wrong_output
            - failed
            - timed_out
            - out_of_memory
            - cancelled
            - compile_error
            - error
        stdout:
          type:
            - string
            - "null"
        stderr:
          type:
            - string
            - "null"
        compile:
          anyOf:
            - type: object
              properties:
                exitCode:
                  anyOf:
                    - type: integer
                    - type: "null"
                output:
                  type: string
                durationMs:
                  type: number
              required:
                - exitCode
                - output
                - durationMs
            - type: "null"
        cases:
          anyOf:
            - type: array
              items:
                type: object
                properties:
                  name:
                    description: Present if the request gave one.
                    type: string
                  status:
                    type: string
                    enum:
                      - succeeded
                      - wrong_output
                      - failed
                      - timed_out
                      - out_of_memory
                      - cancelled
                      - skipped
                  passed:
                    description: Null with nothing expected and no checker, or when skipped.
                    type:
                      - boolean
                      - "null"
                  checkerOutput:
                    description: What the checker printed on both streams, if it ran.
                    type: string
                  stdout:
                    type: string
                  stderr:
                    type: string
                  exitCode:
                    anyOf:
                      - type: integer
                      - type: "null"
                    description: Null after a signal.
                  signal:
                    description: Such as SIGSEGV.
                    type:
                      - string
                      - "null"
                  timedOut:
                    type: boolean
                  oomKilled:
                    type: boolean
                    description: The kernel killed one of its processes for memory.
                  stdoutBytes:
                    type: integer
                    description: All that was written, kept or not.
                  stdoutTruncated:
                    type: boolean
                  stderrBytes:
                    type: integer
                  stderrTruncated:
                    type: boolean
                  peakMemoryBytes:
                    anyOf:
                      - type: integer
                      - type: "null"
                    description: The largest resident set among the program's processes.
                  runMs:
                    type:
                      - number
                      - "null"
                  cpuMs:
                    type:
                      - number
                      - "null"
                required:
                  - status
                  - passed
                  - stdout
                  - stderr
                  - exitCode
                  - signal
                  - timedOut
                  - oomKilled
                  - stdoutBytes
                  - stdoutTruncated
                  - stderrBytes
                  - stderrTruncated
                  - peakMemoryBytes
                  - runMs
                  - cpuMs
            - type: "null"
        artifacts:
          anyOf:
            - type: array
              items:
                type: object
                properties:
                  path:
                    type: string
                  sizeBytes:
                    type: integer
                  mimeType:
                    type: string
                  encoding:
                    type: string
                    const: base64
                  content:
                    type: string
                required:
                  - path
                  - sizeBytes
                  - mimeType
                  - encoding
                  - content
            - type: "null"
        artifactsTruncated:
          anyOf:
            - type: boolean
              description: A cap kept out a file that may have matched.
            - type: "null"
        artifactsSkipped:
          anyOf:
            - type: array
              items:
                type: object
                properties:
                  path:
                    type: string
                  reason:
                    type: string
                    enum:
                      - too_large
                      - too_many
                      - too_deep
                      - not_a_file
                      - unreadable
                      - bad_name
                required:
                  - path
                  - reason
              description: The first 100 paths that were left out, and why.
            - type: "null"
        exitCode:
          anyOf:
            - type: integer
            - type: "null"
          description: Null after a signal.
        signal:
          description: Such as SIGSEGV.
          type:
            - string
            - "null"
        timedOut:
          type:
            - boolean
            - "null"
        oomKilled:
          anyOf:
            - type: boolean
              description: The kernel killed one of its processes for memory.
            - type: "null"
        stdoutBytes:
          anyOf:
            - type: integer
              description: All that was written, kept or not.
            - type: "null"
        stdoutTruncated:
          type:
            - boolean
            - "null"
        stderrBytes:
          anyOf:
            - type: integer
            - type: "null"
        stderrTruncated:
          type:
            - boolean
            - "null"
        peakMemoryBytes:
          anyOf:
            - type: integer
            - type: "null"
          description: The largest resident set among the program's processes.
        timing:
          anyOf:
            - type: object
              properties:
                queueMs:
                  type: number
                startMs:
                  description: Getting the container and placing the files.
                  type:
                    - number
                    - "null"
                runMs:
                  type:
                    - number
                    - "null"
                cpuMs:
                  type:
                    - number
                    - "null"
                totalMs:
                  type: number
                  description: From acceptance to the stored result.
              required:
                - queueMs
                - startMs
                - runMs
                - cpuMs
                - totalMs
            - type: "null"
        isolation:
          anyOf:
            - type: object
              properties:
                engine:
                  type: string
                runtime:
                  type: string
                image:
                  type: string
                egress:
                  type: array
                  items:
                    type: string
                  description: The hosts that it could reach.
              required:
                - engine
                - runtime
                - image
                - egress
            - type: "null"
        warm:
          anyOf:
            - type: boolean
              description: Its container was started before it was needed.
            - type: "null"
        hints:
          anyOf:
            - type: array
              items:
                type: object
                properties:
                  code:
                    type: string
                    enum:
                      - network_disabled
                      - egress_denied
                      - import_denied
                      - read_only_filesystem
                      - disk_full
                      - pids_limit
                      - memory_limit
                      - time_limit
                      - cpu_time_limit
                      - starved
                      - stack_overflow
                      - output_truncated
                      - missing_package
                      - no_stdin
                      - cannot_start
                      - vm_failed
                  message:
                    type: string
                required:
                  - code
                  - message
              description: "For the model: which wall it hit, and what to do instead."
            - type: "null"
        error:
          anyOf:
            - type: object
              properties:
                code:
                  type: string
                  enum:
                    - queue_timeout
                    - worker_lost
                    - engine_failed
                    - storage_failed
                    - worker_refused
                    - checker_failed
                    - not_approved
                    - internal_error
                message:
                  type: string
                retryable:
                  type: boolean
              required:
                - code
                - message
                - retryable
            - type: "null"
          description: With the status error. The cause is the service, the checker or a person's denial, never the program.
        language:
          type:
            - string
            - "null"
        template:
          type: string
        limits:
          type: object
          properties:
            timeoutMs:
              type: integer
              minimum: 1
              description: Wall time of the program, for each case. Queueing, start-up and compiling do not count.
            totalTimeoutMs:
              type: integer
              minimum: 1
              description: Wall time of all the cases together. Those left over are skipped.
            cpuMs:
              description: CPU time of the program and all that it starts, for each case. By default there is no such limit.
              type: integer
              minimum: 1
            memoryMb:
              type: integer
              minimum: 16
              description: MiB for the program, its children and its files in /tmp. No swap.
            stackMb:
              type: integer
              minimum: 1
              description: MiB for the stack. What is used of it counts as memory.
            cpus:
              type: number
              minimum: 0.1
              description: Cores, or a fraction of one.
            pids:
              type: integer
              minimum: 8
              description: Processes and threads at once.
            diskMb:
              type: integer
              minimum: 1
              description: MiB in /tmp, which holds the working directory. It must fit in memoryMb.
            artifactBytes:
              type: integer
              minimum: 0
              description: All the artifacts together.
            outputBytes:
              type: integer
              minimum: 1
              description: For each stream. Beyond it the head and the tail are kept, and the program runs on.
          required:
            - timeoutMs
            - totalTimeoutMs
            - memoryMb
            - cpus
            - pids
            - diskMb
            - artifactBytes
            - outputBytes
          description: As applied. An execution that version 0.1.0 accepted has no stackMb.
        outputEncoding:
          type: string
          enum:
            - utf8
            - base64
        metadata:
          type: object
          propertyNames:
            type: string
          additionalProperties:
            type: string
        attempts:
          type: integer
          description: How many times a worker has started it.
        createdAt:
          type: string
          format: date-time
        finishedAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
        expiresAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
      required:
        - id
        - status
        - stdout
        - stderr
        - compile
        - cases
        - artifacts
        - artifactsTruncated
        - artifactsSkipped
        - exitCode
        - signal
        - timedOut
        - oomKilled
        - stdoutBytes
        - stdoutTruncated
        - stderrBytes
        - stderrTruncated
        - peakMemoryBytes
        - timing
        - isolation
        - warm
        - hints
        - error
        - language
        - template
        - limits
        - outputEncoding
        - metadata
        - attempts
        - createdAt
        - finishedAt
        - expiresAt
      description: Until it ends, the fields of its outcome are null.
      examples:
        - id: ex_3b9f0c1d2e4a5b6c7d8e9f01
          status: succeeded
          stdout: |
            5050
          stderr: ""
          compile: null
          cases: null
          artifacts: []
          artifactsTruncated: false
          artifactsSkipped: []
          exitCode: 0
          signal: null
          timedOut: false
          oomKilled: false
          stdoutBytes: 5
          stdoutTruncated: false
          stderrBytes: 0
          stderrTruncated: false
          peakMemoryBytes: 9400320
          timing:
            queueMs: 1
            startMs: 160
            runMs: 12
            cpuMs: 11
            totalMs: 175
          isolation:
            engine: docker
            runtime: runc
            image: sha256:…
            egress: []
          warm: false
          hints: []
          error: null
          language: python
          template: python
          limits:
            timeoutMs: 10000
            totalTimeoutMs: 120000
            memoryMb: 256
            stackMb: 128
            cpus: 1
            pids: 64
            diskMb: 64
            artifactBytes: 10485760
            outputBytes: 65536
          outputEncoding: utf8
          metadata: {}
          attempts: 1
          createdAt: 2026-12-01T09:00:00.000Z
          finishedAt: 2026-12-01T09:00:00.175Z
          expiresAt: 2026-12-01T10:00:00.175Z
    ExecutionEvent:
      anyOf:
        - type: object
          properties:
            id:
              type: string
              description: For Last-Event-ID.
            event:
              type: string
              enum:
                - status
            data:
              type: string
              contentMediaType: application/json
              contentSchema:
                type: object
                properties:
                  id:
                    type: string
                  status:
                    type: string
                    enum:
                      - queued
                      - running
                      - succeeded
                      - wrong_output
                      - failed
                      - timed_out
                      - out_of_memory
                      - cancelled
                      - compile_error
                      - error
                  attempts:
                    type: integer
                required:
                  - id
                  - status
                  - attempts
          required:
            - id
            - event
            - data
        - type: object
          properties:
            id:
              type: string
              description: For Last-Event-ID.
            event:
              type: string
              enum:
                - stdout
                - stderr
            data:
              type: string
              contentMediaType: application/json
              contentSchema:
                type: object
                properties:
                  text:
                    type: string
                  case:
                    description: The index of the case, when there are cases.
                    type: integer
                required:
                  - text
          required:
            - id
            - event
            - data
        - type: object
          properties:
            id:
              type: string
              description: For Last-Event-ID.
            event:
              type: string
              enum:
                - truncated
            data:
              type: string
              contentMediaType: application/json
              contentSchema:
                type: object
                properties:
                  stream:
                    type: string
                    enum:
                      - stdout
                      - stderr
                  case:
                    description: The index of the case, when there are cases.
                    type: integer
                required:
                  - stream
          required:
            - id
            - event
            - data
        - type: object
          properties:
            id:
              type: string
              description: For Last-Event-ID.
            event:
              type: string
              enum:
                - result
            data:
              type: string
              contentMediaType: application/json
              contentSchema:
                $ref: "#/components/schemas/Execution"
          required:
            - id
            - event
            - data
      description: "One server-sent event: `status`, then `stdout`, `stderr` and `truncated`, and last `result` with the execution."
      examples:
        - id: 1-1
          event: stdout
          data: '{"text":"5050\n"}'
    ExecutionRequest:
      type: object
      properties:
        language:
          description: A name or alias from /v1/languages, in any letter case.
          anyOf:
            - type: string
              maxLength: 64
            - type: "null"
        code:
          description: The source. An opening Markdown fence is removed, and its tag can stand in for language.
          anyOf:
            - type: string
              maxLength: 4194304
            - type: "null"
        format:
          description: With markdown, code is a model's whole reply, and its first fenced block in the language is run. With
            plain, no fence is removed.
          anyOf:
            - type: string
              enum:
                - source
                - markdown
                - plain
            - type: "null"
        filename:
          description: "The name that code is saved under. Default: the language's own, such as main.py."
          anyOf:
            - type: string
              minLength: 1
              maxLength: 1024
            - type: "null"
        command:
          description: An argv array, run with no shell in place of the language's own steps.
          anyOf:
            - minItems: 1
              maxItems: 1024
              type: array
              items:
                type: string
            - type: "null"
        template:
          description: "A name from /v1/templates. Default: the language's."
          anyOf:
            - type: string
              maxLength: 512
            - type: "null"
        snapshot:
          description: A sandbox's snapshot, by id or name. The program runs on its template, with its files where they were.
          anyOf:
            - type: string
              maxLength: 512
            - type: "null"
        stdin:
          description: Without it, the program reads end-of-file at once.
          type:
            - string
            - "null"
        stdinEncoding:
          description: "The encoding of stdin, here and in the cases. Default: utf8."
          anyOf:
            - type: string
              enum:
                - utf8
                - base64
            - type: "null"
        args:
          anyOf:
            - minItems: 0
              maxItems: 1024
              type: array
              items:
                type: string
            - type: "null"
        env:
          description: Variables for the program. The compiler does not get them.
          anyOf:
            - type: object
              propertyNames:
                type: string
                pattern: ^[^=\x00]{1,256}$
              additionalProperties:
                type: string
            - type: "null"
        files:
          anyOf:
            - minItems: 0
              maxItems: 1000
              type: array
              items:
                type: object
                properties:
                  path:
                    type: string
                    minLength: 1
                    maxLength: 1024
                    description: Relative to the working directory.
                  content:
                    type: string
                  encoding:
                    description: "The encoding of content. Default: utf8."
                    anyOf:
                      - type: string
                        enum:
                          - utf8
                          - base64
                      - type: "null"
                  executable:
                    type:
                      - boolean
                      - "null"
                  sizeBytes:
                    description: Has no effect. It lets an artifact be passed back as it came.
                    anyOf:
                      - type: integer
                      - type: "null"
                  mimeType:
                    description: Has no effect. It lets an artifact be passed back as it came.
                    anyOf:
                      - type: string
                        maxLength: 256
                      - type: "null"
                required:
                  - path
                  - content
                additionalProperties: false
            - type: "null"
        artifacts:
          description: Globs of files to bring back. Unchanged inputs are left out.
          anyOf:
            - minItems: 0
              maxItems: 32
              type: array
              items:
                type: string
                minLength: 1
                maxLength: 256
            - type: "null"
        cases:
          description: Build once, then run once for each, from the same files.
          anyOf:
            - minItems: 1
              maxItems: 500
              type: array
              items:
                type: object
                properties:
                  name:
                    description: Handed back with the case's result.
                    anyOf:
                      - type: string
                        maxLength: 256
                      - type: "null"
                  stdin:
                    description: "Default: the request's."
                    type:
                      - string
                      - "null"
                  args:
                    description: "Default: the request's."
                    anyOf:
                      - minItems: 0
                        maxItems: 1024
                        type: array
                        items:
                          type: string
                      - type: "null"
                  expectedStdout:
                    description: Never enters the program's container.
                    type:
                      - string
                      - "null"
                additionalProperties: false
            - type: "null"
        stopOnFailure:
          description: Skip the cases after the first that fails.
          type:
            - boolean
            - "null"
        compare:
          description: How a case's output is compared with its expectedStdout.
          anyOf:
            - type: object
              properties:
                mode:
                  description: lines (default) ignores the style of line ends, and trailing white space. exact compares bytes. tokens
                    ignores how much white space is between words.
                  anyOf:
                    - type: string
                      enum:
                        - lines
                        - exact
                        - tokens
                    - type: "null"
                floatTolerance:
                  description: Two numbers match if their absolute or relative difference is at most this. It implies tokens.
                  anyOf:
                    - type: number
                      exclusiveMinimum: 0
                    - type: "null"
              additionalProperties: false
            - type: "null"
        checker:
          description: A program that judges each case, in a container of its own. Its arguments are the paths of the input, the
            output and the expected output. The case passes if it exits with 0.
          anyOf:
            - type: object
              properties:
                language:
                  type: string
                  maxLength: 64
                code:
                  type: string
                  maxLength: 4194304
              required:
                - language
                - code
              additionalProperties: false
            - type: "null"
        outputEncoding:
          description: utf8 (default) turns invalid bytes into U+FFFD. base64 is exact.
          anyOf:
            - type: string
              enum:
                - utf8
                - base64
            - type: "null"
        network:
          description: Within the key's policy. Without it, the template's rules apply.
          anyOf:
            - type: object
              properties:
                allow:
                  description: "Hosts that it may reach, such as api.example.com or *.example.org:8443. Default: the template's."
                  anyOf:
                    - minItems: 0
                      maxItems: 256
                      type: array
                      items:
                        type: string
                        maxLength: 300
                    - type: "null"
                secrets:
                  description: "Names of the operator's secrets. Default: those of the template's whose hosts it may reach."
                  anyOf:
                    - minItems: 0
                      maxItems: 32
                      type: array
                      items:
                        type: string
                        pattern: ^[A-Za-z_]\w{0,63}$
                    - type: "null"
              additionalProperties: false
            - type: "null"
        limits:
          anyOf:
            - type: object
              properties:
                timeoutMs:
                  anyOf:
                    - type: integer
                      minimum: 1
                      description: Wall time of the program, for each case. Queueing, start-up and compiling do not count.
                    - type: "null"
                totalTimeoutMs:
                  anyOf:
                    - type: integer
                      minimum: 1
                      description: Wall time of all the cases together. Those left over are skipped.
                    - type: "null"
                cpuMs:
                  anyOf:
                    - description: CPU time of the program and all that it starts, for each case. By default there is no such limit.
                      type: integer
                      minimum: 1
                    - type: "null"
                memoryMb:
                  anyOf:
                    - type: integer
                      minimum: 16
                      description: MiB for the program, its children and its files in /tmp. No swap.
                    - type: "null"
                stackMb:
                  anyOf:
                    - type: integer
                      minimum: 1
                      description: MiB for the stack. What is used of it counts as memory.
                    - type: "null"
                cpus:
                  anyOf:
                    - type: number
                      minimum: 0.1
                      description: Cores, or a fraction of one.
                    - type: "null"
                pids:
                  anyOf:
                    - type: integer
                      minimum: 8
                      description: Processes and threads at once.
                    - type: "null"
                diskMb:
                  anyOf:
                    - type: integer
                      minimum: 1
                      description: MiB in /tmp, which holds the working directory. It must fit in memoryMb.
                    - type: "null"
                artifactBytes:
                  anyOf:
                    - type: integer
                      minimum: 0
                      description: All the artifacts together.
                    - type: "null"
                outputBytes:
                  anyOf:
                    - type: integer
                      minimum: 1
                      description: For each stream. Beyond it the head and the tail are kept, and the program runs on.
                    - type: "null"
              additionalProperties: false
            - type: "null"
        queueTimeoutMs:
          description: "How long it may wait for a worker. Default: 2 minutes, 24 hours with a Prefer header, or 7 days in a batch."
          anyOf:
            - type: integer
              minimum: 1
              maximum: 604800000
            - type: "null"
        askTimeoutMs:
          description: "How long it may wait for a person, within the key's policy. Default: queueTimeoutMs."
          anyOf:
            - type: integer
              minimum: 1
              maximum: 604800000
            - type: "null"
        retentionMs:
          description: "How long the result is kept after the end. Default: 1 hour."
          anyOf:
            - type: integer
              minimum: 1000
              maximum: 604800000
            - type: "null"
        keepRequest:
          description: Keep the code and the inputs as long as the result, for its /request.
          type:
            - boolean
            - "null"
        metadata:
          description: Up to 64 string pairs, handed back.
          anyOf:
            - type: object
              propertyNames:
                type: string
                minLength: 1
                maxLength: 256
              additionalProperties:
                type: string
                maxLength: 4096
            - type: "null"
        webhook:
          description: Gets the execution when it ends.
          anyOf:
            - type: object
              properties:
                url:
                  type: string
                  maxLength: 2048
                  description: The key's policy must have its host in webhookHosts.
                secret:
                  type: string
                  maxLength: 256
                  description: 'The key that signs each delivery: "whsec_", and random bytes in base64.'
              required:
                - url
                - secret
              additionalProperties: false
            - type: "null"
      additionalProperties: false
      examples:
        - language: python
          code: print(sum(range(101)))
        - language: bash
          code: read name; echo "$GREETING, $name"
          stdin: |
            Ada
          env:
            GREETING: Hello
        - language: javascript
          code: while (true) {}
          limits:
            timeoutMs: 500
        - language: python
          code: print(int(input()) * 2)
          cases:
            - stdin: "21"
              expectedStdout: "42"
    ExecutionSummary:
      type: object
      properties:
        id:
          type: string
        batchId:
          description: Present if it is a part of a batch.
          type: string
        index:
          description: Its place in that batch, from 0.
          type: integer
        approvalId:
          description: Present if an ask rule held it. It stays queued until a person approves.
          type: string
        status:
          type: string
          enum:
            - queued
            - running
            - succeeded
            - wrong_output
            - failed
            - timed_out
            - out_of_memory
            - cancelled
            - compile_error
            - error
        exitCode:
          anyOf:
            - type: integer
            - type: "null"
          description: Null after a signal.
        signal:
          description: Such as SIGSEGV.
          type:
            - string
            - "null"
        timedOut:
          type:
            - boolean
            - "null"
        oomKilled:
          anyOf:
            - type: boolean
              description: The kernel killed one of its processes for memory.
            - type: "null"
        stdoutBytes:
          anyOf:
            - type: integer
              description: All that was written, kept or not.
            - type: "null"
        stdoutTruncated:
          type:
            - boolean
            - "null"
        stderrBytes:
          anyOf:
            - type: integer
            - type: "null"
        stderrTruncated:
          type:
            - boolean
            - "null"
        peakMemoryBytes:
          anyOf:
            - type: integer
            - type: "null"
          description: The largest resident set among the program's processes.
        timing:
          anyOf:
            - type: object
              properties:
                queueMs:
                  type: number
                startMs:
                  description: Getting the container and placing the files.
                  type:
                    - number
                    - "null"
                runMs:
                  type:
                    - number
                    - "null"
                cpuMs:
                  type:
                    - number
                    - "null"
                totalMs:
                  type: number
                  description: From acceptance to the stored result.
              required:
                - queueMs
                - startMs
                - runMs
                - cpuMs
                - totalMs
            - type: "null"
        isolation:
          anyOf:
            - type: object
              properties:
                engine:
                  type: string
                runtime:
                  type: string
                image:
                  type: string
                egress:
                  type: array
                  items:
                    type: string
                  description: The hosts that it could reach.
              required:
                - engine
                - runtime
                - image
                - egress
            - type: "null"
        warm:
          anyOf:
            - type: boolean
              description: Its container was started before it was needed.
            - type: "null"
        hints:
          anyOf:
            - type: array
              items:
                type: object
                properties:
                  code:
                    type: string
                    enum:
                      - network_disabled
                      - egress_denied
                      - import_denied
                      - read_only_filesystem
                      - disk_full
                      - pids_limit
                      - memory_limit
                      - time_limit
                      - cpu_time_limit
                      - starved
                      - stack_overflow
                      - output_truncated
                      - missing_package
                      - no_stdin
                      - cannot_start
                      - vm_failed
                  message:
                    type: string
                required:
                  - code
                  - message
              description: "For the model: which wall it hit, and what to do instead."
            - type: "null"
        error:
          anyOf:
            - type: object
              properties:
                code:
                  type: string
                  enum:
                    - queue_timeout
                    - worker_lost
                    - engine_failed
                    - storage_failed
                    - worker_refused
                    - checker_failed
                    - not_approved
                    - internal_error
                message:
                  type: string
                retryable:
                  type: boolean
              required:
                - code
                - message
                - retryable
            - type: "null"
          description: With the status error. The cause is the service, the checker or a person's denial, never the program.
        language:
          type:
            - string
            - "null"
        template:
          type: string
        limits:
          type: object
          properties:
            timeoutMs:
              type: integer
              minimum: 1
              description: Wall time of the program, for each case. Queueing, start-up and compiling do not count.
            totalTimeoutMs:
              type: integer
              minimum: 1
              description: Wall time of all the cases together. Those left over are skipped.
            cpuMs:
              description: CPU time of the program and all that it starts, for each case. By default there is no such limit.
              type: integer
              minimum: 1
            memoryMb:
              type: integer
              minimum: 16
              description: MiB for the program, its children and its files in /tmp. No swap.
            stackMb:
              type: integer
              minimum: 1
              description: MiB for the stack. What is used of it counts as memory.
            cpus:
              type: number
              minimum: 0.1
              description: Cores, or a fraction of one.
            pids:
              type: integer
              minimum: 8
              description: Processes and threads at once.
            diskMb:
              type: integer
              minimum: 1
              description: MiB in /tmp, which holds the working directory. It must fit in memoryMb.
            artifactBytes:
              type: integer
              minimum: 0
              description: All the artifacts together.
            outputBytes:
              type: integer
              minimum: 1
              description: For each stream. Beyond it the head and the tail are kept, and the program runs on.
          required:
            - timeoutMs
            - totalTimeoutMs
            - memoryMb
            - cpus
            - pids
            - diskMb
            - artifactBytes
            - outputBytes
          description: As applied. An execution that version 0.1.0 accepted has no stackMb.
        outputEncoding:
          type: string
          enum:
            - utf8
            - base64
        metadata:
          type: object
          propertyNames:
            type: string
          additionalProperties:
            type: string
        attempts:
          type: integer
          description: How many times a worker has started it.
        createdAt:
          type: string
          format: date-time
        finishedAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
        expiresAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
      required:
        - id
        - status
        - exitCode
        - signal
        - timedOut
        - oomKilled
        - stdoutBytes
        - stdoutTruncated
        - stderrBytes
        - stderrTruncated
        - peakMemoryBytes
        - timing
        - isolation
        - warm
        - hints
        - error
        - language
        - template
        - limits
        - outputEncoding
        - metadata
        - attempts
        - createdAt
        - finishedAt
        - expiresAt
      description: An execution without its output.
    Key:
      type: object
      properties:
        name:
          type: string
          description: It selects the policy in the config file.
        id:
          type: string
          description: It owns what the key creates, and stays the same through a rotation.
        admin:
          type: boolean
        createdAt:
          type: string
          format: date-time
        rotatedAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
        expiresAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
        previousExpiresAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
          description: When the secret from before the last rotation stops working.
      required:
        - name
        - id
        - admin
        - createdAt
        - rotatedAt
        - expiresAt
        - previousExpiresAt
    Languages:
      type: object
      properties:
        languages:
          type: array
          items:
            type: object
            properties:
              name:
                type: string
              aliases:
                type: array
                items:
                  type: string
              version:
                type: string
              compiled:
                type: boolean
              template:
                type: string
                description: The one that it uses by default.
              image:
                type: string
                description: The image's digest. Workers on different hosts may differ. A built template has its id in storage here.
              defaultLimits:
                type: object
                properties:
                  timeoutMs:
                    type: integer
                    minimum: 1
                    description: Wall time of the program, for each case. Queueing, start-up and compiling do not count.
                  totalTimeoutMs:
                    type: integer
                    minimum: 1
                    description: Wall time of all the cases together. Those left over are skipped.
                  cpuMs:
                    description: CPU time of the program and all that it starts, for each case. By default there is no such limit.
                    type: integer
                    minimum: 1
                  memoryMb:
                    type: integer
                    minimum: 16
                    description: MiB for the program, its children and its files in /tmp. No swap.
                  stackMb:
                    type: integer
                    minimum: 1
                    description: MiB for the stack. What is used of it counts as memory.
                  cpus:
                    type: number
                    minimum: 0.1
                    description: Cores, or a fraction of one.
                  pids:
                    type: integer
                    minimum: 8
                    description: Processes and threads at once.
                  diskMb:
                    type: integer
                    minimum: 1
                    description: MiB in /tmp, which holds the working directory. It must fit in memoryMb.
                  artifactBytes:
                    type: integer
                    minimum: 0
                    description: All the artifacts together.
                  outputBytes:
                    type: integer
                    minimum: 1
                    description: For each stream. Beyond it the head and the tail are kept, and the program runs on.
                required:
                  - timeoutMs
                  - totalTimeoutMs
                  - memoryMb
                  - stackMb
                  - cpus
                  - pids
                  - diskMb
                  - artifactBytes
                  - outputBytes
              maxLimits:
                type: object
                properties:
                  timeoutMs:
                    type: integer
                    minimum: 1
                    description: Wall time of the program, for each case. Queueing, start-up and compiling do not count.
                  totalTimeoutMs:
                    type: integer
                    minimum: 1
                    description: Wall time of all the cases together. Those left over are skipped.
                  cpuMs:
                    description: CPU time of the program and all that it starts, for each case. By default there is no such limit.
                    type: integer
                    minimum: 1
                  memoryMb:
                    type: integer
                    minimum: 16
                    description: MiB for the program, its children and its files in /tmp. No swap.
                  stackMb:
                    type: integer
                    minimum: 1
                    description: MiB for the stack. What is used of it counts as memory.
                  cpus:
                    type: number
                    minimum: 0.1
                    description: Cores, or a fraction of one.
                  pids:
                    type: integer
                    minimum: 8
                    description: Processes and threads at once.
                  diskMb:
                    type: integer
                    minimum: 1
                    description: MiB in /tmp, which holds the working directory. It must fit in memoryMb.
                  artifactBytes:
                    type: integer
                    minimum: 0
                    description: All the artifacts together.
                  outputBytes:
                    type: integer
                    minimum: 1
                    description: For each stream. Beyond it the head and the tail are kept, and the program runs on.
                required:
                  - timeoutMs
                  - totalTimeoutMs
                  - memoryMb
                  - stackMb
                  - cpus
                  - pids
                  - diskMb
                  - artifactBytes
                  - outputBytes
            required:
              - name
              - aliases
              - version
              - compiled
              - template
              - image
              - defaultLimits
              - maxLimits
          description: Those that are ready to run.
        installable:
          type: array
          items:
            type: object
            properties:
              name:
                type: string
              aliases:
                type: array
                items:
                  type: string
              compiled:
                type: boolean
              template:
                type: string
                description: The one that it uses by default.
              isBuilding:
                type: boolean
                description: Whether a worker is building its image now.
            required:
              - name
              - aliases
              - compiled
              - template
              - isBuilding
          description: Those with no image yet. The first execution in one waits while a worker builds it.
      required:
        - languages
        - installable
      examples:
        - languages:
            - name: python
              aliases:
                - py
                - python3
              version: 3.13.5
              compiled: false
              template: python
              image: sha256:…
              defaultLimits:
                timeoutMs: 10000
                totalTimeoutMs: 120000
                memoryMb: 256
                stackMb: 128
                cpus: 1
                pids: 64
                diskMb: 64
                artifactBytes: 10485760
                outputBytes: 65536
              maxLimits:
                timeoutMs: 600000
                totalTimeoutMs: 600000
                memoryMb: 4096
                stackMb: 1024
                cpus: 4
                pids: 1024
                diskMb: 3537
                artifactBytes: 33554432
                outputBytes: 4194304
          installable:
            - name: ruby
              aliases:
                - rb
              compiled: false
              template: ruby
              isBuilding: false
    NewSandbox:
      type: object
      properties:
        templateID:
          default: base
          description: A template, or a snapshot.
          type: string
          minLength: 1
          maxLength: 512
        timeout:
          description: "Seconds until it ends or pauses. Default: 300."
          anyOf:
            - type: integer
              minimum: 0
            - type: "null"
        metadata:
          anyOf:
            - type: object
              propertyNames:
                type: string
                minLength: 1
                maxLength: 256
              additionalProperties:
                type: string
                maxLength: 4096
            - type: "null"
        envVars:
          anyOf:
            - type: object
              propertyNames:
                type: string
                pattern: ^[^=\x00]{1,256}$
              additionalProperties:
                type: string
            - type: "null"
        cpuCount:
          anyOf:
            - type: integer
              minimum: 1
            - type: "null"
        memoryMB:
          anyOf:
            - type: integer
              minimum: 128
            - type: "null"
        autoPause:
          description: At its timeout it pauses, and does not end.
          type:
            - boolean
            - "null"
        autoPauseMemory:
          description: If false, that pause keeps only its files.
          type:
            - boolean
            - "null"
        autoResume:
          description: A call to it while it is paused resumes it.
          anyOf:
            - type: object
              properties:
                enabled:
                  type:
                    - boolean
                    - "null"
            - type: "null"
        pausedRetentionSeconds:
          anyOf:
            - type: integer
              minimum: 1
            - type: "null"
        allow_internet_access:
          description: True opens nothing, since older SDKs send it unasked. False drops the template's rules.
          type:
            - boolean
            - "null"
        network:
          anyOf:
            - type: object
              properties:
                allowOut:
                  description: "Hosts that it may reach, within the key's policy. Default: the template's."
                  anyOf:
                    - minItems: 0
                      maxItems: 256
                      type: array
                      items:
                        type: string
                        maxLength: 300
                    - type: "null"
                denyOut:
                  description: Hosts and addresses that it may not reach, unless allowOut has them.
                  anyOf:
                    - minItems: 0
                      maxItems: 256
                      type: array
                      items:
                        type: string
                        maxLength: 300
                    - type: "null"
                rules:
                  description: Headers to set on HTTPS requests, by host. They allow nothing.
                  anyOf:
                    - type: object
                      propertyNames:
                        type: string
                        maxLength: 300
                      additionalProperties:
                        type: array
                        items:
                          type: object
                          properties:
                            transform:
                              anyOf:
                                - type: object
                                  properties:
                                    headers:
                                      anyOf:
                                        - type: object
                                          propertyNames:
                                            type: string
                                            pattern: ^[\w!#$%&'*+.^`|~-]{1,128}$
                                          additionalProperties:
                                            type: string
                                            pattern: ^[\t -~]{0,8192}$
                                        - type: "null"
                                - type: "null"
                    - type: "null"
                secrets:
                  description: Names of the operator's secrets. E2B has no such field.
                  anyOf:
                    - minItems: 0
                      maxItems: 32
                      type: array
                      items:
                        type: string
                        pattern: ^[A-Za-z_]\w{0,63}$
                    - type: "null"
                egressProxy:
                  description: Not supported.
                dnsServers:
                  description: Not supported.
                allowPublicTraffic:
                  description: If false, previews need the traffic token.
                  type:
                    - boolean
                    - "null"
                maskRequestHost:
                  description: The Host header that servers inside get.
                  anyOf:
                    - type: string
                      pattern: ^(?:[\w.:[\]-]|\$\{PORT\}){1,255}$
                    - type: "null"
                exposeLocalhostPorts:
                  type:
                    - boolean
                    - "null"
                httpsPorts:
                  description: Not supported.
            - type: "null"
        mcp:
          description: Not supported.
        iam:
          description: Not supported.
        volumeMounts:
          description: Volumes, by name, and where to put each.
          anyOf:
            - minItems: 0
              maxItems: 8
              type: array
              items:
                type: object
                properties:
                  name:
                    type: string
                    pattern: ^[\w-]{1,128}$
                  path:
                    type: string
                    maxLength: 255
                required:
                  - name
                  - path
            - type: "null"
    Problem:
      type: object
      properties:
        type:
          type: string
        title:
          type: string
        status:
          type: integer
        code:
          type: string
          enum:
            - invalid_json
            - invalid_request
            - unknown_language
            - unknown_template
            - template_not_installed
            - limit_out_of_range
            - unauthorized
            - policy_denied
            - forbidden
            - not_found
            - idempotency_conflict
            - conflict
            - body_too_large
            - rate_limited
            - queue_full
            - concurrency_limit
            - storage_quota
            - internal_error
            - store_unavailable
            - store_full
            - not_ready
            - shutting_down
        detail:
          type: string
          description: Names the field and the remedy.
        requestId:
          type: string
          description: Finds the request in the api's log.
      required:
        - type
        - title
        - status
        - code
        - detail
        - requestId
      description: A refusal, as in RFC 9457.
      examples:
        - type: about:blank
          title: Bad Request
          status: 400
          code: limit_out_of_range
          detail: "limits.memoryMb: 9000 is above the maximum. Ask for 4096 or less."
          requestId: req_5f1c0b7e9a3d4c62
    SandboxEntry:
      type: object
      properties:
        name:
          type: string
        path:
          type: string
        type:
          type: string
          enum:
            - FILE_TYPE_FILE
            - FILE_TYPE_DIRECTORY
            - FILE_TYPE_SYMLINK
          description: For a link, that of its target, if that is a file or a folder.
        size:
          type: string
          description: Bytes.
        mode:
          type: integer
        permissions:
          type: string
        owner:
          type: string
        group:
          type: string
        modifiedTime:
          type: string
          format: date-time
        isSymlink:
          type: boolean
        symlinkTarget:
          type: string
        metadata:
          type: object
          propertyNames:
            type: string
          additionalProperties:
            type: string
      required:
        - name
        - path
        - type
        - size
        - mode
        - permissions
        - owner
        - group
        - modifiedTime
        - isSymlink
    SandboxError:
      type: object
      properties:
        code:
          type: integer
          description: The HTTP status again.
        message:
          type: string
      required:
        - code
        - message
      examples:
        - code: 404
          message: The sandbox was not found. It has ended, or never was.
    SandboxHandle:
      type: object
      properties:
        sandboxID:
          type: string
        templateID:
          type: string
        alias:
          type: string
        clientID:
          type: string
        envdVersion:
          type: string
        domain:
          type: string
          description: A preview is at PORT-SANDBOXID.DOMAIN.
        cpuCount:
          type: integer
        memoryMB:
          type: integer
        restored:
          description: The last time that it got a new container. E2B has no such field.
          type: object
          properties:
            at:
              type: string
              format: date-time
            filesSavedAt:
              type: string
              format: date-time
              description: The time that the restored files date from.
            cause:
              type: string
              enum:
                - killed
                - timeout
                - paused
                - rebooted
                - moved
                - out_of_memory
                - worker_memory
                - lost
                - shutdown
                - worker_lost
                - save_failed
                - vm_failed
              description: Why the container before had ended.
            keptAllFiles:
              type: boolean
              description: If false, changes after filesSavedAt are lost.
            keptProcesses:
              type: boolean
              description: If true, its memory was restored too, as it can be in a microVM.
          required:
            - at
            - filesSavedAt
            - cause
            - keptAllFiles
            - keptProcesses
        envdAccessToken:
          type: string
          description: Opens the sandbox, as X-Access-Token.
        trafficAccessToken:
          type: string
          description: Opens its previews and /contexts, as E2B-Traffic-Access-Token.
      required:
        - sandboxID
        - templateID
        - alias
        - clientID
        - envdVersion
        - domain
        - cpuCount
        - memoryMB
        - envdAccessToken
        - trafficAccessToken
    SandboxInfo:
      type: object
      properties:
        sandboxID:
          type: string
        templateID:
          type: string
        alias:
          type: string
        clientID:
          type: string
        envdVersion:
          type: string
        domain:
          type: string
          description: A preview is at PORT-SANDBOXID.DOMAIN.
        cpuCount:
          type: integer
        memoryMB:
          type: integer
        restored:
          description: The last time that it got a new container. E2B has no such field.
          type: object
          properties:
            at:
              type: string
              format: date-time
            filesSavedAt:
              type: string
              format: date-time
              description: The time that the restored files date from.
            cause:
              type: string
              enum:
                - killed
                - timeout
                - paused
                - rebooted
                - moved
                - out_of_memory
                - worker_memory
                - lost
                - shutdown
                - worker_lost
                - save_failed
                - vm_failed
              description: Why the container before had ended.
            keptAllFiles:
              type: boolean
              description: If false, changes after filesSavedAt are lost.
            keptProcesses:
              type: boolean
              description: If true, its memory was restored too, as it can be in a microVM.
          required:
            - at
            - filesSavedAt
            - cause
            - keptAllFiles
            - keptProcesses
        state:
          type: string
          enum:
            - running
            - paused
        startedAt:
          type: string
          format: date-time
        endAt:
          type: string
          format: date-time
          description: When its timeout passes or, if it is paused, when it expires.
        expiresAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
          description: Only while it is paused.
        pausedRetentionSeconds:
          type: integer
        diskSizeMB:
          type: integer
          description: /home/user and /tmp together.
        metadata:
          type: object
          propertyNames:
            type: string
          additionalProperties:
            type: string
        allowInternetAccess:
          description: Whether it may reach any host. Not in a list.
          type: boolean
        network:
          type: object
          properties:
            allowOut:
              type: array
              items:
                type: string
            denyOut:
              type: array
              items:
                type: string
            rules:
              type: object
              propertyNames:
                type: string
              additionalProperties:
                type: array
                items:
                  type: object
                  properties:
                    transform:
                      type: object
                      properties:
                        headers:
                          type: object
                          propertyNames:
                            type: string
                          additionalProperties:
                            type: string
                      required:
                        - headers
                  required:
                    - transform
            allowPublicTraffic:
              type: boolean
            maskRequestHost:
              type: string
          required:
            - allowPublicTraffic
          description: A list leaves out the rules for egress.
        lifecycle:
          type: object
          properties:
            onTimeout:
              type: string
              enum:
                - kill
                - pause
            autoResume:
              type: boolean
          required:
            - onTimeout
            - autoResume
        volumeMounts:
          type: array
          items:
            type: object
            properties:
              name:
                type: string
              path:
                type: string
            required:
              - name
              - path
        stored:
          type: boolean
          description: It has no container now, and so no processes. E2B has no such field.
        filesSavedAt:
          anyOf:
            - type: string
              format: date-time
            - type: "null"
          description: What a crash now would go back to. E2B has no such field.
      required:
        - sandboxID
        - templateID
        - alias
        - clientID
        - envdVersion
        - domain
        - cpuCount
        - memoryMB
        - state
        - startedAt
        - endAt
        - expiresAt
        - pausedRetentionSeconds
        - diskSizeMB
        - metadata
        - network
        - lifecycle
        - volumeMounts
        - stored
        - filesSavedAt
    SnapshotInfo:
      type: object
      properties:
        snapshotID:
          type: string
          description: Serves as a new sandbox's templateID, and as an execution's snapshot.
        names:
          type: array
          items:
            type: string
          description: Empty if it was given no name.
      required:
        - snapshotID
        - names
    Templates:
      type: object
      properties:
        templates:
          type: array
          items:
            type: object
            properties:
              name:
                type: string
              description:
                type: string
              instructions:
                description: The operator's words for a model that uses it.
                type:
                  - string
                  - "null"
              root:
                type: boolean
                description: Whether its sandboxes run as root, with a writable system. Executions never do.
              workdir:
                type: string
                description: Where its sandboxes' commands run, and where their relative paths start.
              network:
                type: object
                properties:
                  allow:
                    type: array
                    items:
                      type: string
                  secrets:
                    type: array
                    items:
                      type: string
                required:
                  - allow
                  - secrets
                description: What a request with no `network` asks for.
              languages:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    version:
                      type: string
                  required:
                    - name
                    - version
                description: The first is its default.
              image:
                type: string
                description: The image's digest. Workers on different hosts may differ. A built template has its id in storage here.
              defaultLimits:
                type: object
                properties:
                  timeoutMs:
                    type: integer
                    minimum: 1
                    description: Wall time of the program, for each case. Queueing, start-up and compiling do not count.
                  totalTimeoutMs:
                    type: integer
                    minimum: 1
                    description: Wall time of all the cases together. Those left over are skipped.
                  cpuMs:
                    description: CPU time of the program and all that it starts, for each case. By default there is no such limit.
                    type: integer
                    minimum: 1
                  memoryMb:
                    type: integer
                    minimum: 16
                    description: MiB for the program, its children and its files in /tmp. No swap.
                  stackMb:
                    type: integer
                    minimum: 1
                    description: MiB for the stack. What is used of it counts as memory.
                  cpus:
                    type: number
                    minimum: 0.1
                    description: Cores, or a fraction of one.
                  pids:
                    type: integer
                    minimum: 8
                    description: Processes and threads at once.
                  diskMb:
                    type: integer
                    minimum: 1
                    description: MiB in /tmp, which holds the working directory. It must fit in memoryMb.
                  artifactBytes:
                    type: integer
                    minimum: 0
                    description: All the artifacts together.
                  outputBytes:
                    type: integer
                    minimum: 1
                    description: For each stream. Beyond it the head and the tail are kept, and the program runs on.
                required:
                  - timeoutMs
                  - totalTimeoutMs
                  - memoryMb
                  - stackMb
                  - cpus
                  - pids
                  - diskMb
                  - artifactBytes
                  - outputBytes
              maxLimits:
                type: object
                properties:
                  timeoutMs:
                    type: integer
                    minimum: 1
                    description: Wall time of the program, for each case. Queueing, start-up and compiling do not count.
                  totalTimeoutMs:
                    type: integer
                    minimum: 1
                    description: Wall time of all the cases together. Those left over are skipped.
                  cpuMs:
                    description: CPU time of the program and all that it starts, for each case. By default there is no such limit.
                    type: integer
                    minimum: 1
                  memoryMb:
                    type: integer
                    minimum: 16
                    description: MiB for the program, its children and its files in /tmp. No swap.
                  stackMb:
                    type: integer
                    minimum: 1
                    description: MiB for the stack. What is used of it counts as memory.
                  cpus:
                    type: number
                    minimum: 0.1
                    description: Cores, or a fraction of one.
                  pids:
                    type: integer
                    minimum: 8
                    description: Processes and threads at once.
                  diskMb:
                    type: integer
                    minimum: 1
                    description: MiB in /tmp, which holds the working directory. It must fit in memoryMb.
                  artifactBytes:
                    type: integer
                    minimum: 0
                    description: All the artifacts together.
                  outputBytes:
                    type: integer
                    minimum: 1
                    description: For each stream. Beyond it the head and the tail are kept, and the program runs on.
                required:
                  - timeoutMs
                  - totalTimeoutMs
                  - memoryMb
                  - stackMb
                  - cpus
                  - pids
                  - diskMb
                  - artifactBytes
                  - outputBytes
            required:
              - name
              - description
              - instructions
              - root
              - workdir
              - network
              - languages
              - image
              - defaultLimits
              - maxLimits
      required:
        - templates
      examples:
        - templates:
            - name: python
              description: Python with pytest.
              instructions: null
              root: false
              workdir: /home/user
              network:
                allow: []
                secrets: []
              languages:
                - name: python
                  version: 3.13.5
              image: sha256:…
              defaultLimits:
                timeoutMs: 10000
                totalTimeoutMs: 120000
                memoryMb: 256
                stackMb: 128
                cpus: 1
                pids: 64
                diskMb: 64
                artifactBytes: 10485760
                outputBytes: 65536
              maxLimits:
                timeoutMs: 600000
                totalTimeoutMs: 600000
                memoryMb: 4096
                stackMb: 1024
                cpus: 4
                pids: 1024
                diskMb: 3537
                artifactBytes: 33554432
                outputBytes: 4194304
    Usage:
      type: object
      properties:
        day:
          type: string
          format: date
          pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))$
          description: In UTC.
        keyName:
          type: string
        keyId:
          type: string
          description: A new key with an old name has a new id.
        executions:
          type: integer
          description: How many a worker started.
        cpuSeconds:
          type: number
          description: Of programs, compilers, checkers and sandboxes.
        sandboxMemoryGbHours:
          type: number
          description: Each running sandbox's memory limit in GiB, times its hours.
        storedBytes:
          type: integer
          description: The day's peak.
        egressBytes:
          type: integer
          description: Sent and received, counted when each connection closes.
      required:
        - day
        - keyName
        - keyId
        - executions
        - cpuSeconds
        - sandboxMemoryGbHours
        - storedBytes
        - egressBytes
    Volume:
      type: object
      properties:
        volumeID:
          type: string
        name:
          type: string
      required:
        - volumeID
        - name
    VolumeEntry:
      type: object
      properties:
        name:
          type: string
        path:
          type: string
        type:
          type: string
          enum:
            - file
            - directory
            - symlink
            - unknown
        size:
          type: number
        mode:
          type: integer
        uid:
          type: integer
          description: Only kept and shown here. In a sandbox, every file is its user's.
        gid:
          type: integer
        atime:
          type: string
          format: date-time
        mtime:
          type: string
          format: date-time
        ctime:
          type: string
          format: date-time
          description: The same as mtime.
        target:
          type: string
      required:
        - name
        - path
        - type
        - size
        - mode
        - uid
        - gid
        - atime
        - mtime
        - ctime
    VolumeHandle:
      type: object
      properties:
        volumeID:
          type: string
        name:
          type: string
        token:
          type: string
          description: Opens its files under /volumecontent, as a bearer token.
        domain:
          type: string
          description: A name that leads nowhere, so that an SDK needs E2B_VOLUME_API_URL.
      required:
        - volumeID
        - name
        - token
        - domain
paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the api is alive
      tags:
        - health
      security: []
      responses:
        "200":
          description: Alive.
          content:
            application/json:
              schema:
                type: object
                properties:
                  status:
                    type: string
                    enum:
                      - ok
                required:
                  - status
        "503":
          description: shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /readyz:
    get:
      operationId: readiness
      summary: Whether code can run now
      tags:
        - health
      security: []
      responses:
        "200":
          description: Ready.
          content:
            application/json:
              schema:
                type: object
                properties:
                  status:
                    type: string
                    enum:
                      - ready
                  workers:
                    type: integer
                required:
                  - status
                  - workers
        "503":
          description: not_ready, store_unavailable, store_full, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/executions:
    post:
      operationId: createExecution
      summary: Run code
      tags:
        - executions
      description: "Waits for the end, and answers 200 whatever the program did. If the caller hangs up first, the execution
        is cancelled, unless it has an idempotency key. With `Accept: text/event-stream` it streams the events instead."
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/ExecutionRequest"
      parameters:
        - schema:
            type: string
          in: header
          name: prefer
          required: false
          description: "`respond-async` answers 202 at once. `wait=N` waits at most N seconds first."
        - schema:
            type: string
            minLength: 1
            maxLength: 256
          in: header
          name: idempotency-key
          required: false
          description: While the execution is kept, the same key and body give the same execution.
        - schema:
            type: string
            pattern: ^(\d{1,9}-\d{1,9}|end)?$
          in: header
          name: last-event-id
          required: false
          description: Resume an event stream after this event.
      responses:
        "200":
          description: It has ended.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Execution"
            text/event-stream:
              schema:
                $ref: "#/components/schemas/ExecutionEvent"
          headers:
            Location:
              description: The path of the execution. A refusal has it only if the execution was accepted, and goes on.
              schema:
                type: string
        "202":
          description: It has not ended yet. `Location` says where to ask.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Execution"
          headers:
            Location:
              description: The path of the execution. A refusal has it only if the execution was accepted, and goes on.
              schema:
                type: string
        "400":
          description: invalid_json, invalid_request, unknown_language, unknown_template, template_not_installed, limit_out_of_range
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: policy_denied
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "409":
          description: idempotency_conflict
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "413":
          description: body_too_large
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: queue_full, storage_quota, concurrency_limit, rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: not_ready, store_full, store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
            Location:
              description: The path of the execution. A refusal has it only if the execution was accepted, and goes on.
              schema:
                type: string
    get:
      operationId: listExecutions
      summary: This key's single executions, newest first
      tags:
        - executions
      description: Each further parameter `metadata.NAME=VALUE` keeps only the executions that have that pair.
      parameters:
        - schema:
            type: string
            enum:
              - queued
              - running
              - succeeded
              - wrong_output
              - failed
              - timed_out
              - out_of_memory
              - cancelled
              - compile_error
              - error
          in: query
          name: status
          required: false
        - schema:
            type: string
            maxLength: 64
          in: query
          name: language
          required: false
          description: A name or an alias.
        - schema:
            anyOf:
              - type: string
                format: date-time
              - type: string
                format: date
                pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))$
          in: query
          name: since
          required: false
          description: The earliest creation to list.
        - schema:
            anyOf:
              - type: string
                format: date-time
              - type: string
                format: date
                pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))$
          in: query
          name: until
          required: false
          description: The first creation not to list.
        - schema:
            default: 50
            type: integer
            minimum: 1
            maximum: 200
          in: query
          name: limit
          required: false
        - schema:
            type: string
            pattern: ^\d{1,16}$
          in: query
          name: cursor
          required: false
        - schema:
            type: string
            pattern: ^batch_[0-9a-f]{18}$
          in: query
          name: batchId
          required: false
          description: List the executions of this batch, from the last index to the first.
      responses:
        "200":
          description: A page. Go on until nextCursor is null.
          content:
            application/json:
              schema:
                type: object
                properties:
                  executions:
                    type: array
                    items:
                      $ref: "#/components/schemas/ExecutionSummary"
                  nextCursor:
                    type:
                      - string
                      - "null"
                required:
                  - executions
                  - nextCursor
        "400":
          description: invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/executions/{id}:
    get:
      operationId: getExecution
      summary: An execution
      tags:
        - executions
      parameters:
        - schema:
            default: 0
            type: integer
            minimum: 0
            maximum: 600000
          in: query
          name: waitMs
          required: false
          description: Wait this long at most for its end.
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "200":
          description: The execution, ended or not.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Execution"
        "400":
          description: invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
    delete:
      operationId: eraseExecution
      summary: Cancel an execution, and erase all that is stored of it
      tags:
        - executions
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "204":
          description: Erased.
        "400":
          description: invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/executions/{id}/events:
    get:
      operationId: streamExecutionEvents
      summary: An execution's events, from the start or from where a stream broke off
      tags:
        - executions
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
        - schema:
            type: string
            pattern: ^(\d{1,9}-\d{1,9}|end)?$
          in: header
          name: last-event-id
          required: false
          description: Resume an event stream after this event.
      responses:
        "200":
          description: The events.
          content:
            text/event-stream:
              schema:
                $ref: "#/components/schemas/ExecutionEvent"
        "204":
          description: The caller already has the result. This tells an EventSource to stop.
        "400":
          description: invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/executions/{id}/cancel:
    post:
      operationId: cancelExecution
      summary: Cancel an execution. Harmless when it has ended
      tags:
        - executions
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "200":
          description: The execution. It is still running only if its worker is slow to answer.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Execution"
        "400":
          description: invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/executions/{id}/request:
    get:
      operationId: getExecutionRequest
      summary: The code and inputs of an execution that was sent with keepRequest
      tags:
        - executions
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "200":
          description: An ExecutionRequest, with its defaults filled in and without its webhook.
          content:
            application/json:
              schema:
                type: object
                propertyNames:
                  type: string
                additionalProperties: {}
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/executions/{id}/artifacts/{path}:
    get:
      operationId: getArtifact
      summary: One artifact's bytes. The rest of the URL is its path
      tags:
        - executions
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
        - schema:
            type: string
          in: path
          name: path
          required: true
      responses:
        "200":
          description: The file.
          content:
            application/octet-stream:
              schema: {}
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/batches:
    get:
      operationId: listBatches
      summary: This key's batches, newest first
      tags:
        - batches
      parameters:
        - schema:
            default: 50
            type: integer
            minimum: 1
            maximum: 200
          in: query
          name: limit
          required: false
        - schema:
            type: string
            pattern: ^\d{1,16}$
          in: query
          name: cursor
          required: false
      responses:
        "200":
          description: A page. Go on until nextCursor is null.
          content:
            application/json:
              schema:
                type: object
                properties:
                  batches:
                    type: array
                    items:
                      $ref: "#/components/schemas/Batch"
                  nextCursor:
                    type:
                      - string
                      - "null"
                required:
                  - batches
                  - nextCursor
        "400":
          description: invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
    post:
      operationId: createBatch
      summary: Queue many executions
      tags:
        - batches
      description: 'All are accepted or none. A refusal names the line and the index of the first that is wrong. The body may
        also be JSON Lines, with an execution on each line, and optionally a first line `{"batch": {…}}` with the other
        fields.'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/BatchRequest"
      parameters:
        - schema:
            type: string
            minLength: 1
            maxLength: 256
          in: header
          name: idempotency-key
          required: false
          description: While the batch is kept, the same key and body give the same batch.
      responses:
        "202":
          description: It is accepted. `Location` says where to ask.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Batch"
        "400":
          description: invalid_json, invalid_request, unknown_language, unknown_template, template_not_installed, limit_out_of_range
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: policy_denied
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "409":
          description: idempotency_conflict
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "413":
          description: body_too_large
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: queue_full, storage_quota, rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: not_ready, store_full, store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/batches/{id}:
    get:
      operationId: getBatch
      summary: A batch's progress
      tags:
        - batches
      parameters:
        - schema:
            default: 0
            type: integer
            minimum: 0
            maximum: 600000
          in: query
          name: waitMs
          required: false
          description: Wait this long at most for its end.
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "200":
          description: The batch, ended or not.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Batch"
        "400":
          description: invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
    delete:
      operationId: eraseBatch
      summary: Cancel a batch, and erase all that is stored of it
      tags:
        - batches
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "204":
          description: Erased.
        "400":
          description: invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/batches/{id}/results:
    get:
      operationId: streamBatchResults
      summary: A batch's results, in the order in which they ended
      tags:
        - batches
      parameters:
        - schema:
            type: string
            enum:
              - succeeded
              - wrong_output
              - failed
              - timed_out
              - out_of_memory
              - cancelled
              - compile_error
              - error
          in: query
          name: status
          required: false
        - schema:
            default: 0
            type: integer
            minimum: 0
            maximum: 100000
          in: query
          name: offset
          required: false
          description: Leave out this many lines, to resume.
        - schema:
            default: "false"
            type: string
            enum:
              - "true"
              - "false"
          in: query
          name: follow
          required: false
          description: Stay open until the batch has ended.
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "200":
          description: JSON Lines, each an Execution with its index.
          content:
            application/x-ndjson:
              schema:
                type: string
        "400":
          description: invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/batches/{id}/cancel:
    post:
      operationId: cancelBatch
      summary: Cancel the executions of a batch that have not ended. Harmless when all have
      tags:
        - batches
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "200":
          description: The batch. It is still running only if a worker is slow to answer.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Batch"
        "400":
          description: invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/languages:
    get:
      operationId: listLanguages
      summary: The languages that this key can run now
      tags:
        - catalog
      responses:
        "200":
          description: The languages that this key can run now.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Languages"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/templates:
    get:
      operationId: listTemplates
      summary: The templates that this key can run now
      tags:
        - catalog
      responses:
        "200":
          description: The templates that this key can run now.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Templates"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/egress-log:
    get:
      operationId: listEgressLog
      summary: This key's allowed and denied connections, newest first
      tags:
        - network
      parameters:
        - schema:
            type: string
            enum:
              - allowed
              - denied
          in: query
          name: decision
          required: false
        - schema:
            type: string
            maxLength: 64
          in: query
          name: executionId
          required: false
        - schema:
            type: string
            maxLength: 64
          in: query
          name: sandboxId
          required: false
        - schema:
            default: 100
            type: integer
            minimum: 1
            maximum: 1000
          in: query
          name: limit
          required: false
        - schema:
            type: string
            pattern: ^[1-9]\d{0,15}-\d{1,9}$
          in: query
          name: cursor
          required: false
        - schema:
            type: string
            pattern: ^[1-9]\d{0,15}-\d{1,9}$
          in: query
          name: after
          required: false
          description: Only the entries that were written since.
      responses:
        "200":
          description: A page. Go on until nextCursor is null.
          content:
            application/json:
              schema:
                type: object
                properties:
                  entries:
                    type: array
                    items:
                      $ref: "#/components/schemas/EgressEntry"
                  nextCursor:
                    type:
                      - string
                      - "null"
                  newestCursor:
                    description: To follow the log, pass a first page's as `after`. It is null if nothing was there to read.
                    type:
                      - string
                      - "null"
                required:
                  - entries
                  - nextCursor
                  - newestCursor
        "400":
          description: invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/usage:
    get:
      operationId: getUsage
      summary: What this key has used on each day, the latest first
      tags:
        - usage
      parameters:
        - schema:
            type: string
            format: date
            pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))$
          in: query
          name: since
          required: false
          description: "The first day to list. Default: 30 days in all."
        - schema:
            type: string
            format: date
            pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))$
          in: query
          name: until
          required: false
          description: "The last day to list. Default: today."
        - schema:
            type: string
            enum:
              - json
              - csv
          in: query
          name: format
          required: false
          description: "CSV has all the rows, and no pages. `Accept: text/csv` does the same."
        - schema:
            type: string
            pattern: ^\d{1,6}-\d{1,6}$
          in: query
          name: cursor
          required: false
      responses:
        "200":
          description: A page. Go on until nextCursor is null.
          content:
            application/json:
              schema:
                type: object
                properties:
                  usage:
                    type: array
                    items:
                      $ref: "#/components/schemas/Usage"
                  nextCursor:
                    type:
                      - string
                      - "null"
                required:
                  - usage
                  - nextCursor
            text/csv:
              schema:
                type: string
        "400":
          description: invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/activity:
    get:
      operationId: getActivity
      summary: The rate, latency and verdicts of this key's executions in the last minutes
      tags:
        - usage
      parameters:
        - schema:
            default: 15
            type: integer
            minimum: 1
            maximum: 60
          in: query
          name: minutes
          required: false
      responses:
        "200":
          description: A point for every 10 seconds.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Activity"
        "400":
          description: invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/approvals:
    get:
      operationId: listApprovals
      summary: This key's requests that an ask rule has held, newest first
      tags:
        - approvals
      parameters:
        - schema:
            type: string
            enum:
              - pending
              - approved
              - denied
              - expired
              - withdrawn
          in: query
          name: status
          required: false
        - schema:
            default: 50
            type: integer
            minimum: 1
            maximum: 200
          in: query
          name: limit
          required: false
        - schema:
            type: string
            pattern: ^\d{1,16}$
          in: query
          name: cursor
          required: false
      responses:
        "200":
          description: A page. Go on until nextCursor is null.
          content:
            application/json:
              schema:
                type: object
                properties:
                  approvals:
                    type: array
                    items:
                      $ref: "#/components/schemas/Approval"
                  nextCursor:
                    type:
                      - string
                      - "null"
                required:
                  - approvals
                  - nextCursor
        "400":
          description: invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/keys:
    get:
      operationId: listKeys
      summary: The keys that have not been revoked, by name
      tags:
        - admin
      parameters:
        - schema:
            default: 1000
            type: integer
            minimum: 1
            maximum: 1000
          in: query
          name: limit
          required: false
        - schema:
            type: string
            pattern: ^[a-zA-Z0-9][\w.-]{0,63}$
          in: query
          name: cursor
          required: false
      responses:
        "200":
          description: A page. Go on until nextCursor is null.
          content:
            application/json:
              schema:
                type: object
                properties:
                  keys:
                    type: array
                    items:
                      $ref: "#/components/schemas/Key"
                  nextCursor:
                    type:
                      - string
                      - "null"
                required:
                  - keys
                  - nextCursor
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
    post:
      operationId: createKey
      summary: Make a key
      tags:
        - admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                name:
                  type: string
                  pattern: ^[a-zA-Z0-9][\w.-]{0,63}$
                admin:
                  description: Whether it may call /v1/admin. This cannot be changed later.
                  type:
                    - boolean
                    - "null"
                expiresAt:
                  description: "Default: never."
                  anyOf:
                    - anyOf:
                        - type: string
                          format: date-time
                        - type: string
                          format: date
                          pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))$
                    - type: "null"
              required:
                - name
      responses:
        "201":
          description: The key, with its secret.
          content:
            application/json:
              schema:
                type: object
                properties:
                  name:
                    type: string
                    description: It selects the policy in the config file.
                  id:
                    type: string
                    description: It owns what the key creates, and stays the same through a rotation.
                  admin:
                    type: boolean
                  createdAt:
                    type: string
                    format: date-time
                  rotatedAt:
                    anyOf:
                      - type: string
                        format: date-time
                      - type: "null"
                  expiresAt:
                    anyOf:
                      - type: string
                        format: date-time
                      - type: "null"
                  previousExpiresAt:
                    anyOf:
                      - type: string
                        format: date-time
                      - type: "null"
                    description: When the secret from before the last rotation stops working.
                  key:
                    type: string
                    description: The secret. It cannot be shown again.
                required:
                  - name
                  - id
                  - admin
                  - createdAt
                  - rotatedAt
                  - expiresAt
                  - previousExpiresAt
                  - key
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "409":
          description: conflict
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/keys/{name}:
    patch:
      operationId: changeKey
      summary: Set when a key expires. An expired key keeps what it owns
      tags:
        - admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                expiresAt:
                  anyOf:
                    - anyOf:
                        - type: string
                          format: date-time
                        - type: string
                          format: date
                          pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))$
                    - type: "null"
                  description: A past time stops the key now. Null is never.
              required:
                - expiresAt
      parameters:
        - schema:
            type: string
            pattern: ^[a-zA-Z0-9][\w.-]{0,63}$
          in: path
          name: name
          required: true
      responses:
        "200":
          description: The key.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Key"
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "409":
          description: conflict
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
    delete:
      operationId: revokeKey
      summary: End a key for good, with its work, its sandboxes and all that it has stored
      tags:
        - admin
      parameters:
        - schema:
            type: string
            pattern: ^[a-zA-Z0-9][\w.-]{0,63}$
          in: path
          name: name
          required: true
      responses:
        "204":
          description: Revoked.
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/keys/{name}/rotate:
    post:
      operationId: rotateKey
      summary: Give a key a new secret. It keeps what it owns
      tags:
        - admin
      requestBody:
        required: false
        content:
          application/json:
            schema:
              anyOf:
                - default: {}
                  type: object
                  properties:
                    graceMs:
                      description: "How long the old secret goes on working. Default: 0."
                      anyOf:
                        - type: integer
                          minimum: 0
                          maximum: 2592000000
                        - type: "null"
                - type: "null"
      parameters:
        - schema:
            type: string
            pattern: ^[a-zA-Z0-9][\w.-]{0,63}$
          in: path
          name: name
          required: true
      responses:
        "200":
          description: The key, with its new secret.
          content:
            application/json:
              schema:
                type: object
                properties:
                  name:
                    type: string
                    description: It selects the policy in the config file.
                  id:
                    type: string
                    description: It owns what the key creates, and stays the same through a rotation.
                  admin:
                    type: boolean
                  createdAt:
                    type: string
                    format: date-time
                  rotatedAt:
                    anyOf:
                      - type: string
                        format: date-time
                      - type: "null"
                  expiresAt:
                    anyOf:
                      - type: string
                        format: date-time
                      - type: "null"
                  previousExpiresAt:
                    anyOf:
                      - type: string
                        format: date-time
                      - type: "null"
                    description: When the secret from before the last rotation stops working.
                  key:
                    type: string
                    description: The secret. It cannot be shown again.
                required:
                  - name
                  - id
                  - admin
                  - createdAt
                  - rotatedAt
                  - expiresAt
                  - previousExpiresAt
                  - key
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "409":
          description: conflict
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/executions:
    get:
      operationId: listAllExecutions
      summary: Every key's single executions, newest first
      tags:
        - admin
      description: Each further parameter `metadata.NAME=VALUE` keeps only the executions that have that pair.
      parameters:
        - schema:
            type: string
            pattern: ^[a-zA-Z0-9][\w.-]{0,63}$
          in: query
          name: keyName
          required: false
          description: List only what concerns this key.
        - schema:
            type: string
            enum:
              - queued
              - running
              - succeeded
              - wrong_output
              - failed
              - timed_out
              - out_of_memory
              - cancelled
              - compile_error
              - error
          in: query
          name: status
          required: false
        - schema:
            type: string
            maxLength: 64
          in: query
          name: language
          required: false
          description: A name or an alias.
        - schema:
            anyOf:
              - type: string
                format: date-time
              - type: string
                format: date
                pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))$
          in: query
          name: since
          required: false
          description: The earliest creation to list.
        - schema:
            anyOf:
              - type: string
                format: date-time
              - type: string
                format: date
                pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))$
          in: query
          name: until
          required: false
          description: The first creation not to list.
        - schema:
            default: 50
            type: integer
            minimum: 1
            maximum: 200
          in: query
          name: limit
          required: false
        - schema:
            type: string
            pattern: ^\d{1,16}$
          in: query
          name: cursor
          required: false
      responses:
        "200":
          description: A page. Go on until nextCursor is null.
          content:
            application/json:
              schema:
                type: object
                properties:
                  executions:
                    type: array
                    items:
                      $ref: "#/components/schemas/AdminExecution"
                  nextCursor:
                    type:
                      - string
                      - "null"
                required:
                  - executions
                  - nextCursor
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/executions/{id}:
    get:
      operationId: getAnyExecution
      summary: Any key's execution
      tags:
        - admin
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "200":
          description: The execution, without its output.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/AdminExecution"
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/executions/{id}/cancel:
    post:
      operationId: cancelAnyExecution
      summary: Cancel any key's execution
      tags:
        - admin
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "200":
          description: The execution, without its output.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/AdminExecution"
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/batches:
    get:
      operationId: listAllBatches
      summary: Every key's batches, newest first
      tags:
        - admin
      parameters:
        - schema:
            type: string
            pattern: ^[a-zA-Z0-9][\w.-]{0,63}$
          in: query
          name: keyName
          required: false
          description: List only what concerns this key.
        - schema:
            default: 50
            type: integer
            minimum: 1
            maximum: 200
          in: query
          name: limit
          required: false
        - schema:
            type: string
            pattern: ^\d{1,16}$
          in: query
          name: cursor
          required: false
      responses:
        "200":
          description: A page. Go on until nextCursor is null.
          content:
            application/json:
              schema:
                type: object
                properties:
                  batches:
                    type: array
                    items:
                      $ref: "#/components/schemas/AdminBatch"
                  nextCursor:
                    type:
                      - string
                      - "null"
                required:
                  - batches
                  - nextCursor
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/sandboxes:
    get:
      operationId: listAllSandboxes
      summary: Every key's sandboxes, by the key's name and then newest first
      tags:
        - admin
      parameters:
        - schema:
            type: string
            pattern: ^[a-zA-Z0-9][\w.-]{0,63}$
          in: query
          name: keyName
          required: false
          description: List only what concerns this key.
        - schema:
            type: string
            enum:
              - running
              - paused
          in: query
          name: state
          required: false
        - schema:
            default: 50
            type: integer
            minimum: 1
            maximum: 200
          in: query
          name: limit
          required: false
        - schema:
            type: string
            pattern: ^[\w.-]{1,64}:(\d{16}\w{1,64})?$
          in: query
          name: cursor
          required: false
      responses:
        "200":
          description: A page. Go on until nextCursor is null.
          content:
            application/json:
              schema:
                type: object
                properties:
                  sandboxes:
                    type: array
                    items:
                      $ref: "#/components/schemas/AdminSandbox"
                  nextCursor:
                    type:
                      - string
                      - "null"
                required:
                  - sandboxes
                  - nextCursor
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/sandboxes/{sandboxID}:
    delete:
      operationId: killAnySandbox
      summary: End any key's sandbox
      tags:
        - admin
      parameters:
        - schema:
            type: string
          in: path
          name: sandboxID
          required: true
      responses:
        "204":
          description: Ended.
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "409":
          description: conflict
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/workers:
    get:
      operationId: listWorkers
      summary: The workers that are running
      tags:
        - admin
      responses:
        "200":
          description: A page. Go on until nextCursor is null.
          content:
            application/json:
              schema:
                type: object
                properties:
                  workers:
                    type: array
                    items:
                      $ref: "#/components/schemas/AdminWorker"
                  nextCursor:
                    type:
                      - string
                      - "null"
                required:
                  - workers
                  - nextCursor
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/activity:
    get:
      operationId: getAllActivity
      summary: The rate, latency and verdicts of all executions in the last minutes
      tags:
        - admin
      parameters:
        - schema:
            default: 15
            type: integer
            minimum: 1
            maximum: 60
          in: query
          name: minutes
          required: false
      responses:
        "200":
          description: A point for every 10 seconds.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Activity"
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/usage:
    get:
      operationId: getAllUsage
      summary: What each key has used on each day, the latest first. Revoked keys are listed too
      tags:
        - admin
      parameters:
        - schema:
            type: string
            pattern: ^[a-zA-Z0-9][\w.-]{0,63}$
          in: query
          name: keyName
          required: false
          description: List only what concerns this key.
        - schema:
            type: string
            format: date
            pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))$
          in: query
          name: since
          required: false
          description: "The first day to list. Default: 30 days in all."
        - schema:
            type: string
            format: date
            pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))$
          in: query
          name: until
          required: false
          description: "The last day to list. Default: today."
        - schema:
            type: string
            enum:
              - json
              - csv
          in: query
          name: format
          required: false
          description: "CSV has all the rows, and no pages. `Accept: text/csv` does the same."
        - schema:
            type: string
            pattern: ^\d{1,6}-\d{1,6}$
          in: query
          name: cursor
          required: false
      responses:
        "200":
          description: A page. Go on until nextCursor is null.
          content:
            application/json:
              schema:
                type: object
                properties:
                  usage:
                    type: array
                    items:
                      $ref: "#/components/schemas/Usage"
                  nextCursor:
                    type:
                      - string
                      - "null"
                required:
                  - usage
                  - nextCursor
            text/csv:
              schema:
                type: string
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/approvals:
    get:
      operationId: listAllApprovals
      summary: Every key's requests that an ask rule has held, newest first
      tags:
        - admin
      parameters:
        - schema:
            type: string
            pattern: ^[a-zA-Z0-9][\w.-]{0,63}$
          in: query
          name: keyName
          required: false
          description: List only what concerns this key.
        - schema:
            type: string
            enum:
              - pending
              - approved
              - denied
              - expired
              - withdrawn
          in: query
          name: status
          required: false
        - schema:
            default: 50
            type: integer
            minimum: 1
            maximum: 200
          in: query
          name: limit
          required: false
        - schema:
            type: string
            pattern: ^\d{1,16}$
          in: query
          name: cursor
          required: false
      responses:
        "200":
          description: A page. Go on until nextCursor is null.
          content:
            application/json:
              schema:
                type: object
                properties:
                  approvals:
                    type: array
                    items:
                      $ref: "#/components/schemas/Approval"
                  nextCursor:
                    type:
                      - string
                      - "null"
                required:
                  - approvals
                  - nextCursor
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/approvals/{id}:
    get:
      operationId: getApproval
      summary: An approval
      tags:
        - admin
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "200":
          description: The approval.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Approval"
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/approvals/{id}/request:
    get:
      operationId: getApprovalRequest
      summary: The whole request of an execution that is waiting for approval
      tags:
        - admin
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "200":
          description: An ExecutionRequest, with its defaults filled in and without its webhook.
          content:
            application/json:
              schema:
                type: object
                propertyNames:
                  type: string
                additionalProperties: {}
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/approvals/{id}/approve:
    post:
      operationId: approveApproval
      summary: Let it go on. A key can't approve its own request
      tags:
        - admin
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "200":
          description: The approval.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Approval"
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "409":
          description: conflict
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/approvals/{id}/deny:
    post:
      operationId: denyApproval
      summary: Deny it
      tags:
        - admin
      requestBody:
        required: false
        content:
          application/json:
            schema:
              anyOf:
                - default: {}
                  type: object
                  properties:
                    reason:
                      description: The caller, and so the model, is told this.
                      anyOf:
                        - type: string
                          maxLength: 500
                        - type: "null"
                - type: "null"
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "200":
          description: The approval.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Approval"
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "409":
          description: conflict
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /v1/admin/audit:
    get:
      operationId: listAudit
      summary: The audit log, newest first
      tags:
        - admin
      parameters:
        - schema:
            type: string
            pattern: ^[a-zA-Z0-9][\w.-]{0,63}$
          in: query
          name: keyName
          required: false
          description: List only what concerns this key.
        - schema:
            type: string
            enum:
              - administration
              - approval
              - refusal
          in: query
          name: category
          required: false
        - schema:
            anyOf:
              - type: string
                format: date-time
              - type: string
                format: date
                pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))$
          in: query
          name: since
          required: false
          description: The earliest time to list.
        - schema:
            anyOf:
              - type: string
                format: date-time
              - type: string
                format: date
                pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))$
          in: query
          name: until
          required: false
          description: The first time not to list.
        - schema:
            default: 50
            type: integer
            minimum: 1
            maximum: 200
          in: query
          name: limit
          required: false
        - schema:
            type: string
            pattern: ^\d{1,16}$
          in: query
          name: cursor
          required: false
      responses:
        "200":
          description: A page. Go on until nextCursor is null.
          content:
            application/json:
              schema:
                type: object
                properties:
                  audit:
                    type: array
                    items:
                      $ref: "#/components/schemas/AuditEntry"
                  nextCursor:
                    type:
                      - string
                      - "null"
                required:
                  - audit
                  - nextCursor
        "400":
          description: invalid_json, invalid_request
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "401":
          description: unauthorized
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "403":
          description: forbidden
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "404":
          description: not_found
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
        "429":
          description: rate_limited
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
        "503":
          description: store_unavailable, shutting_down
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/Problem"
          headers:
            Retry-After:
              description: How many seconds to wait before trying again.
              schema:
                type: integer
  /health:
    get:
      operationId: sandboxHealth
      summary: Whether a sandbox is running
      tags:
        - sandboxes
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "204":
          description: It is.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /process.Process/Start:
    post:
      operationId: processStart
      summary: Start a command and follow it. It is killed after Connect-Timeout-Ms, and not when the caller leaves
      tags:
        - sandbox commands
      description: Each message is framed as a zero byte, its length in 4 bytes, and its JSON. The last of the reply has the
        flag 2, and holds {} or {"error"}.
      requestBody:
        required: true
        content:
          application/connect+json:
            schema:
              type: object
              properties:
                process:
                  type: object
                  properties:
                    cmd:
                      type: string
                      minLength: 1
                    args:
                      minItems: 0
                      maxItems: 4096
                      type: array
                      items:
                        type: string
                    envs:
                      type: object
                      propertyNames:
                        type: string
                        pattern: ^[^=\x00]{1,256}$
                      additionalProperties:
                        type: string
                    cwd:
                      type: string
                  required:
                    - cmd
                pty:
                  type: object
                  properties:
                    size:
                      default:
                        cols: 80
                        rows: 24
                      type: object
                      properties:
                        cols:
                          default: 0
                          type: integer
                          minimum: 0
                          maximum: 65535
                        rows:
                          default: 0
                          type: integer
                          minimum: 0
                          maximum: 65535
                tag:
                  type: string
                  maxLength: 256
                stdin:
                  default: true
                  type: boolean
                transcript:
                  description: Keeps its last MiB of output for Connect to replay, and writes that to this file when it ends, as a line of
                    JSON for each message. Only one running command can name a file. E2B has no such field.
                  type: string
                  minLength: 1
              required:
                - process
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: The messages.
          content:
            application/connect+json:
              schema:
                type: object
                properties:
                  event:
                    type: object
                    properties:
                      start:
                        type: object
                        properties:
                          pid:
                            type: integer
                          offset:
                            description: In a replay, how many bytes of output came before it.
                            type: integer
                          replayBytes:
                            description: How many bytes the replay has.
                            type: integer
                        required:
                          - pid
                      data:
                        type: object
                        properties:
                          stdout:
                            type: string
                          stderr:
                            type: string
                          pty:
                            type: string
                        description: In base64.
                      end:
                        type: object
                        properties:
                          exitCode:
                            type: integer
                          exited:
                            type: boolean
                          status:
                            type: string
                          error:
                            type: string
                        required:
                          - exitCode
                          - exited
                          - status
                      keepalive:
                        type: object
                        properties: {}
                required:
                  - event
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /process.Process/Connect:
    post:
      operationId: processConnect
      summary: Follow a command from now on, or from an offset in its transcript
      tags:
        - sandbox commands
      description: Each message is framed as a zero byte, its length in 4 bytes, and its JSON. The last of the reply has the
        flag 2, and holds {} or {"error"}.
      requestBody:
        required: true
        content:
          application/connect+json:
            schema:
              type: object
              properties:
                process:
                  anyOf:
                    - type: object
                      properties:
                        pid:
                          type: integer
                      required:
                        - pid
                    - type: object
                      properties:
                        tag:
                          type: string
                      required:
                        - tag
                offset:
                  description: Replays the output after this many bytes, of both streams together. E2B has no such field.
                  type: integer
                  minimum: 0
              required:
                - process
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: The messages.
          content:
            application/connect+json:
              schema:
                type: object
                properties:
                  event:
                    type: object
                    properties:
                      start:
                        type: object
                        properties:
                          pid:
                            type: integer
                          offset:
                            description: In a replay, how many bytes of output came before it.
                            type: integer
                          replayBytes:
                            description: How many bytes the replay has.
                            type: integer
                        required:
                          - pid
                      data:
                        type: object
                        properties:
                          stdout:
                            type: string
                          stderr:
                            type: string
                          pty:
                            type: string
                        description: In base64.
                      end:
                        type: object
                        properties:
                          exitCode:
                            type: integer
                          exited:
                            type: boolean
                          status:
                            type: string
                          error:
                            type: string
                        required:
                          - exitCode
                          - exited
                          - status
                      keepalive:
                        type: object
                        properties: {}
                required:
                  - event
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /process.Process/List:
    post:
      operationId: processList
      summary: The commands that are running
      tags:
        - sandbox commands
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties: {}
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  processes:
                    type: array
                    items:
                      type: object
                      properties:
                        pid:
                          type: integer
                        tag:
                          type: string
                        config:
                          type: object
                          properties:
                            cmd:
                              type: string
                              minLength: 1
                            args:
                              default: []
                              minItems: 0
                              maxItems: 4096
                              type: array
                              items:
                                type: string
                            envs:
                              default: {}
                              type: object
                              propertyNames:
                                type: string
                                pattern: ^[^=\x00]{1,256}$
                              additionalProperties:
                                type: string
                            cwd:
                              type: string
                          required:
                            - cmd
                            - args
                            - envs
                      required:
                        - pid
                        - config
                required:
                  - processes
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    properties:
                      code:
                        type: string
                        description: Such as not_found.
                      message:
                        type: string
                    required:
                      - code
                      - message
                  - $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /process.Process/SendInput:
    post:
      operationId: processSendInput
      summary: Write to a command
      tags:
        - sandbox commands
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                process:
                  anyOf:
                    - type: object
                      properties:
                        pid:
                          type: integer
                      required:
                        - pid
                    - type: object
                      properties:
                        tag:
                          type: string
                      required:
                        - tag
                input:
                  type: object
                  properties:
                    stdin:
                      type: string
                      pattern: ^[\w+/-]*={0,2}$
                    pty:
                      type: string
                      pattern: ^[\w+/-]*={0,2}$
                  description: In base64.
              required:
                - process
                - input
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                properties: {}
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    properties:
                      code:
                        type: string
                        description: Such as not_found.
                      message:
                        type: string
                    required:
                      - code
                      - message
                  - $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /process.Process/StreamInput:
    post:
      operationId: processStreamInput
      summary: Write to a command, as a stream
      tags:
        - sandbox commands
      description: Each message is framed as a zero byte, its length in 4 bytes, and its JSON. The last of the reply has the
        flag 2, and holds {} or {"error"}.
      requestBody:
        required: true
        content:
          application/connect+json:
            schema:
              type: object
              properties:
                start:
                  type: object
                  properties:
                    process:
                      anyOf:
                        - type: object
                          properties:
                            pid:
                              type: integer
                          required:
                            - pid
                        - type: object
                          properties:
                            tag:
                              type: string
                          required:
                            - tag
                  required:
                    - process
                data:
                  type: object
                  properties:
                    input:
                      type: object
                      properties:
                        stdin:
                          type: string
                          pattern: ^[\w+/-]*={0,2}$
                        pty:
                          type: string
                          pattern: ^[\w+/-]*={0,2}$
                      description: In base64.
                  required:
                    - input
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: The messages.
          content:
            application/connect+json:
              schema:
                type: object
                properties: {}
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /process.Process/CloseStdin:
    post:
      operationId: processCloseStdin
      summary: End a command's input
      tags:
        - sandbox commands
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                process:
                  anyOf:
                    - type: object
                      properties:
                        pid:
                          type: integer
                      required:
                        - pid
                    - type: object
                      properties:
                        tag:
                          type: string
                      required:
                        - tag
              required:
                - process
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                properties: {}
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    properties:
                      code:
                        type: string
                        description: Such as not_found.
                      message:
                        type: string
                    required:
                      - code
                      - message
                  - $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /process.Process/SendSignal:
    post:
      operationId: processSendSignal
      summary: Signal a command and its children
      tags:
        - sandbox commands
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                process:
                  anyOf:
                    - type: object
                      properties:
                        pid:
                          type: integer
                      required:
                        - pid
                    - type: object
                      properties:
                        tag:
                          type: string
                      required:
                        - tag
                signal:
                  enum:
                    - SIGNAL_SIGKILL
                    - SIGNAL_SIGTERM
                    - 9
                    - 15
              required:
                - process
                - signal
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                properties: {}
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    properties:
                      code:
                        type: string
                        description: Such as not_found.
                      message:
                        type: string
                    required:
                      - code
                      - message
                  - $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /process.Process/Update:
    post:
      operationId: processUpdate
      summary: Resize a terminal
      tags:
        - sandbox commands
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                process:
                  anyOf:
                    - type: object
                      properties:
                        pid:
                          type: integer
                      required:
                        - pid
                    - type: object
                      properties:
                        tag:
                          type: string
                      required:
                        - tag
                pty:
                  type: object
                  properties:
                    size:
                      default:
                        cols: 80
                        rows: 24
                      type: object
                      properties:
                        cols:
                          default: 0
                          type: integer
                          minimum: 0
                          maximum: 65535
                        rows:
                          default: 0
                          type: integer
                          minimum: 0
                          maximum: 65535
              required:
                - process
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                properties: {}
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    properties:
                      code:
                        type: string
                        description: Such as not_found.
                      message:
                        type: string
                    required:
                      - code
                      - message
                  - $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /filesystem.Filesystem/Stat:
    post:
      operationId: filesystemStat
      summary: Describe a file or a folder
      tags:
        - sandbox files
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                path:
                  default: ""
                  description: Relative to the template's workdir, by default /home/user, unless it is absolute.
                  type: string
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  entry:
                    $ref: "#/components/schemas/SandboxEntry"
                required:
                  - entry
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    properties:
                      code:
                        type: string
                        description: Such as not_found.
                      message:
                        type: string
                    required:
                      - code
                      - message
                  - $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /filesystem.Filesystem/MakeDir:
    post:
      operationId: filesystemMakeDir
      summary: Make a folder, and those above it
      tags:
        - sandbox files
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                path:
                  default: ""
                  description: Relative to the template's workdir, by default /home/user, unless it is absolute.
                  type: string
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  entry:
                    $ref: "#/components/schemas/SandboxEntry"
                required:
                  - entry
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    properties:
                      code:
                        type: string
                        description: Such as not_found.
                      message:
                        type: string
                    required:
                      - code
                      - message
                  - $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /filesystem.Filesystem/ListDir:
    post:
      operationId: filesystemListDir
      summary: List a folder
      tags:
        - sandbox files
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                path:
                  default: ""
                  description: Relative to the template's workdir, by default /home/user, unless it is absolute.
                  type: string
                depth:
                  default: 1
                  type: integer
                  minimum: 0
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  entries:
                    type: array
                    items:
                      $ref: "#/components/schemas/SandboxEntry"
                required:
                  - entries
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    properties:
                      code:
                        type: string
                        description: Such as not_found.
                      message:
                        type: string
                    required:
                      - code
                      - message
                  - $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /filesystem.Filesystem/Move:
    post:
      operationId: filesystemMove
      summary: Move a file or a folder
      tags:
        - sandbox files
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                source:
                  type: string
                  minLength: 1
                destination:
                  type: string
                  minLength: 1
              required:
                - source
                - destination
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  entry:
                    $ref: "#/components/schemas/SandboxEntry"
                required:
                  - entry
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    properties:
                      code:
                        type: string
                        description: Such as not_found.
                      message:
                        type: string
                    required:
                      - code
                      - message
                  - $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /filesystem.Filesystem/Remove:
    post:
      operationId: filesystemRemove
      summary: Remove a file or a whole folder
      tags:
        - sandbox files
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                path:
                  type: string
                  minLength: 1
              required:
                - path
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                properties: {}
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    properties:
                      code:
                        type: string
                        description: Such as not_found.
                      message:
                        type: string
                    required:
                      - code
                      - message
                  - $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /filesystem.Filesystem/WatchDir:
    post:
      operationId: filesystemWatchDir
      summary: Follow a folder's changes
      tags:
        - sandbox files
      description: Each message is framed as a zero byte, its length in 4 bytes, and its JSON. The last of the reply has the
        flag 2, and holds {} or {"error"}.
      requestBody:
        required: true
        content:
          application/connect+json:
            schema:
              type: object
              properties:
                path:
                  default: ""
                  description: Relative to the template's workdir, by default /home/user, unless it is absolute.
                  type: string
                recursive:
                  default: false
                  type: boolean
                includeEntry:
                  default: false
                  type: boolean
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: The messages.
          content:
            application/connect+json:
              schema:
                type: object
                properties:
                  start:
                    type: object
                    properties: {}
                  filesystem:
                    type: object
                    properties:
                      name:
                        type: string
                        description: Relative to the watched folder.
                      type:
                        type: string
                        description: EVENT_TYPE_ and one of CREATE, WRITE, REMOVE, RENAME, CHMOD.
                      entry:
                        $ref: "#/components/schemas/SandboxEntry"
                    required:
                      - name
                      - type
                  keepalive:
                    type: object
                    properties: {}
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /filesystem.Filesystem/CreateWatcher:
    post:
      operationId: filesystemCreateWatcher
      summary: Begin to collect a folder's changes
      tags:
        - sandbox files
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                path:
                  default: ""
                  description: Relative to the template's workdir, by default /home/user, unless it is absolute.
                  type: string
                recursive:
                  default: false
                  type: boolean
                includeEntry:
                  default: false
                  type: boolean
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  watcherId:
                    type: string
                required:
                  - watcherId
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    properties:
                      code:
                        type: string
                        description: Such as not_found.
                      message:
                        type: string
                    required:
                      - code
                      - message
                  - $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /filesystem.Filesystem/GetWatcherEvents:
    post:
      operationId: filesystemGetWatcherEvents
      summary: The changes since the last call
      tags:
        - sandbox files
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                watcherId:
                  type: string
              required:
                - watcherId
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  events:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                          description: Relative to the watched folder.
                        type:
                          type: string
                          description: EVENT_TYPE_ and one of CREATE, WRITE, REMOVE, RENAME, CHMOD.
                        entry:
                          $ref: "#/components/schemas/SandboxEntry"
                      required:
                        - name
                        - type
                required:
                  - events
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    properties:
                      code:
                        type: string
                        description: Such as not_found.
                      message:
                        type: string
                    required:
                      - code
                      - message
                  - $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /filesystem.Filesystem/RemoveWatcher:
    post:
      operationId: filesystemRemoveWatcher
      summary: Stop collecting changes
      tags:
        - sandbox files
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                watcherId:
                  type: string
              required:
                - watcherId
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                properties: {}
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    properties:
                      code:
                        type: string
                        description: Such as not_found.
                      message:
                        type: string
                    required:
                      - code
                      - message
                  - $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /files:
    get:
      operationId: readFile
      summary: Read a file
      tags:
        - sandbox files
      parameters:
        - schema:
            type: string
          in: query
          name: path
          required: false
          description: Relative to the template's workdir, by default /home/user, unless it is absolute.
        - schema:
            type: string
          in: query
          name: username
          required: false
        - schema:
            type: string
          in: query
          name: signature
          required: false
          description: In place of the headers.
        - schema:
            type: integer
          in: query
          name: signature_expiration
          required: false
          description: Unix seconds.
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: false
          description: The sandbox's id. A signed URL needs none.
      security:
        - accessToken: []
      responses:
        "200":
          description: Its bytes.
          content:
            "*/*":
              schema:
                type: string
                format: binary
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
    post:
      operationId: writeFiles
      summary: Write files, and make the folders above them
      tags:
        - sandbox files
      description: The body is the file at `path`, or a form with a part named `file` for each, whose filename is its path. It
        may be gzipped. `X-Metadata-NAME` headers become the metadata.
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema:
              type: string
              format: binary
          multipart/form-data:
            schema:
              type: string
              format: binary
      parameters:
        - schema:
            type: string
          in: query
          name: path
          required: false
          description: Relative to the template's workdir, by default /home/user, unless it is absolute.
        - schema:
            type: string
          in: query
          name: username
          required: false
        - schema:
            type: string
          in: query
          name: signature
          required: false
          description: In place of the headers.
        - schema:
            type: integer
          in: query
          name: signature_expiration
          required: false
          description: Unix seconds.
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: false
          description: The sandbox's id. A signed URL needs none.
      security:
        - accessToken: []
      responses:
        "200":
          description: The files.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    path:
                      type: string
                    type:
                      type: string
                      enum:
                        - file
                    metadata:
                      type: object
                      propertyNames:
                        type: string
                      additionalProperties:
                        type: string
                  required:
                    - name
                    - path
                    - type
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /execute:
    post:
      operationId: runCode
      summary: Run code in a context that keeps its state. Hanging up interrupts it
      tags:
        - sandbox code
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                code:
                  type: string
                context_id:
                  anyOf:
                    - type: string
                      maxLength: 64
                    - type: "null"
                language:
                  description: python (default), javascript, typescript, bash, r or java.
                  anyOf:
                    - type: string
                      maxLength: 64
                    - type: "null"
                env_vars:
                  anyOf:
                    - type: object
                      propertyNames:
                        type: string
                        pattern: ^[^=\x00]{1,256}$
                      additionalProperties:
                        type: string
                    - type: "null"
              required:
                - code
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: One JSON object on each line.
          content:
            application/x-ndjson:
              schema:
                type: object
                properties:
                  type:
                    type: string
                    enum:
                      - number_of_executions
                      - stdout
                      - stderr
                      - result
                      - error
                      - keepalive
                      - end_of_execution
                required:
                  - type
                additionalProperties: {}
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /contexts:
    post:
      operationId: createContext
      summary: Make a context
      tags:
        - sandbox code
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                language:
                  description: python (default), javascript, typescript, bash, r or java.
                  anyOf:
                    - type: string
                      maxLength: 64
                    - type: "null"
                cwd:
                  type:
                    - string
                    - "null"
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: The context.
          content:
            application/json:
              schema:
                type: object
                properties:
                  id:
                    type: string
                  language:
                    type: string
                  cwd:
                    type: string
                required:
                  - id
                  - language
                  - cwd
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
    get:
      operationId: listContexts
      summary: The contexts, oldest first
      tags:
        - sandbox code
      parameters:
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "200":
          description: The contexts.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    id:
                      type: string
                    language:
                      type: string
                    cwd:
                      type: string
                  required:
                    - id
                    - language
                    - cwd
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /contexts/{id}/restart:
    post:
      operationId: restartContext
      summary: Drop a context's state
      tags:
        - sandbox code
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "204":
          description: Done.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /contexts/{id}:
    delete:
      operationId: removeContext
      summary: Remove a context
      tags:
        - sandbox code
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
        - schema:
            type: string
          in: header
          name: e2b-sandbox-id
          required: true
          description: The sandbox's id.
      security:
        - accessToken: []
      responses:
        "204":
          description: Done.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "502: the sandbox has ended or is paused. 503: try again. 507: its disk is full."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /templates/{templateID}/files/{hash}:
    put:
      operationId: uploadFiles
      summary: Upload a COPY step's files, as a tar archive, plain or in gzip
      tags:
        - templates
      parameters:
        - schema:
            type: string
          in: query
          name: token
          required: true
        - schema:
            type: string
          in: path
          name: templateID
          required: true
          description: A template's id or name.
        - schema:
            type: string
            pattern: ^[0-9a-f]{64}$
          in: path
          name: hash
          required: true
      security: []
      responses:
        "204":
          description: They are stored.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
    get:
      operationId: findUpload
      summary: Where to upload a COPY step's files, and whether they are there already
      tags:
        - templates
      parameters:
        - schema:
            type: string
          in: path
          name: templateID
          required: true
          description: A template's id or name.
        - schema:
            type: string
            pattern: ^[0-9a-f]{64}$
          in: path
          name: hash
          required: true
      responses:
        "201":
          description: The place.
          content:
            application/json:
              schema:
                type: object
                properties:
                  present:
                    type: boolean
                    description: The key has uploaded files under this hash before.
                  url:
                    type: string
                    description: PUT a tar archive here, plain or in gzip. It needs no API key.
                required:
                  - present
                  - url
                description: The place.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /v2/sandboxes:
    post:
      operationId: createSandbox
      summary: Create a sandbox
      tags:
        - sandboxes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewSandbox"
      parameters:
        - schema:
            type: string
            minLength: 1
            maxLength: 256
          in: header
          name: idempotency-key
          required: false
      responses:
        "201":
          description: It is running.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxHandle"
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
    get:
      operationId: listSandboxes
      summary: This key's sandboxes. X-Next-Token leads to the next page
      tags:
        - sandboxes
      parameters:
        - schema:
            type: string
            pattern: ^(running|paused)(,(running|paused))*$
          in: query
          name: state
          required: false
        - schema:
            type: string
          in: query
          name: metadata
          required: false
          description: A query string of pairs that must all match, such as user=ada&app=x.
        - schema:
            type: string
          in: query
          name: template
          required: false
        - schema:
            type: string
            pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))T(?:(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?(?:Z|([+-](?:[01]\d|2[0-3]):[0-5]\d))|(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?)$
          in: query
          name: startedAfter
          required: false
        - schema:
            default: desc
            type: string
            enum:
              - asc
              - desc
          in: query
          name: order
          required: false
          description: By the time of the start.
        - schema:
            default: 100
            type: integer
            minimum: 1
            maximum: 1000
          in: query
          name: limit
          required: false
        - schema:
            type: string
            pattern: ^\d{16}[a-z0-9]{24}$
          in: query
          name: nextToken
          required: false
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: "#/components/schemas/SandboxInfo"
                description: A page.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /sandboxes:
    post:
      operationId: createSandboxV1
      summary: The older form of POST /v2/sandboxes
      tags:
        - sandboxes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewSandbox"
      parameters:
        - schema:
            type: string
            minLength: 1
            maxLength: 256
          in: header
          name: idempotency-key
          required: false
      deprecated: true
      responses:
        "201":
          description: It is running.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxHandle"
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
    get:
      operationId: listSandboxesV1
      summary: The older form of GET /v2/sandboxes, with all that are running
      tags:
        - sandboxes
      parameters:
        - schema:
            type: string
            pattern: ^(running|paused)(,(running|paused))*$
          in: query
          name: state
          required: false
        - schema:
            type: string
          in: query
          name: metadata
          required: false
          description: A query string of pairs that must all match, such as user=ada&app=x.
        - schema:
            type: string
          in: query
          name: template
          required: false
        - schema:
            type: string
            pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))T(?:(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?(?:Z|([+-](?:[01]\d|2[0-3]):[0-5]\d))|(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?)$
          in: query
          name: startedAfter
          required: false
        - schema:
            default: desc
            type: string
            enum:
              - asc
              - desc
          in: query
          name: order
          required: false
          description: By the time of the start.
        - schema:
            default: 100
            type: integer
            minimum: 1
            maximum: 1000
          in: query
          name: limit
          required: false
        - schema:
            type: string
            pattern: ^\d{16}[a-z0-9]{24}$
          in: query
          name: nextToken
          required: false
      deprecated: true
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: "#/components/schemas/SandboxInfo"
                description: A page.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /v2/sandboxes/{sandboxID}/connect:
    post:
      operationId: connectSandbox
      summary: Get a sandbox's tokens, and resume it if it is paused
      tags:
        - sandboxes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              default: {}
              type: object
              properties:
                timeout:
                  description: "It will run for at least this many seconds. Default: 300."
                  anyOf:
                    - type: integer
                      minimum: 0
                    - type: "null"
                memory:
                  description: If false, only its files are kept across the pause, and not its processes.
                  type:
                    - boolean
                    - "null"
                cpuCount:
                  description: Not supported.
                memoryMB:
                  description: Not supported.
      parameters:
        - schema:
            type: string
          in: path
          name: sandboxID
          required: true
      responses:
        "200":
          description: It was running.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxHandle"
        "201":
          description: It was paused.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxHandle"
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /sandboxes/{sandboxID}/connect:
    post:
      operationId: connectSandboxV1
      summary: The older form of connect
      tags:
        - sandboxes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              default: {}
              type: object
              properties:
                timeout:
                  description: "It will run for at least this many seconds. Default: 300."
                  anyOf:
                    - type: integer
                      minimum: 0
                    - type: "null"
                memory:
                  description: If false, only its files are kept across the pause, and not its processes.
                  type:
                    - boolean
                    - "null"
                cpuCount:
                  description: Not supported.
                memoryMB:
                  description: Not supported.
      parameters:
        - schema:
            type: string
          in: path
          name: sandboxID
          required: true
      deprecated: true
      responses:
        "200":
          description: It was running.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxHandle"
        "201":
          description: It was paused.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxHandle"
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /sandboxes/{sandboxID}/resume:
    post:
      operationId: resumeSandbox
      summary: The older form of connect
      tags:
        - sandboxes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              default: {}
              type: object
              properties:
                timeout:
                  description: "It will run for at least this many seconds. Default: 300."
                  anyOf:
                    - type: integer
                      minimum: 0
                    - type: "null"
                memory:
                  description: If false, only its files are kept across the pause, and not its processes.
                  type:
                    - boolean
                    - "null"
                cpuCount:
                  description: Not supported.
                memoryMB:
                  description: Not supported.
      parameters:
        - schema:
            type: string
          in: path
          name: sandboxID
          required: true
      deprecated: true
      responses:
        "200":
          description: It was running.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxHandle"
        "201":
          description: It was paused.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxHandle"
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /sandboxes/{sandboxID}:
    get:
      operationId: getSandbox
      summary: A sandbox
      tags:
        - sandboxes
      parameters:
        - schema:
            type: string
          in: path
          name: sandboxID
          required: true
      responses:
        "200":
          description: The sandbox.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxInfo"
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
    delete:
      operationId: killSandbox
      summary: End a sandbox
      tags:
        - sandboxes
      parameters:
        - schema:
            type: string
          in: path
          name: sandboxID
          required: true
      responses:
        "204":
          description: Done.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /sandboxes/{sandboxID}/timeout:
    post:
      operationId: setSandboxTimeout
      summary: Set the seconds from now until its timeout
      tags:
        - sandboxes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                timeout:
                  type: integer
                  minimum: 0
              required:
                - timeout
      parameters:
        - schema:
            type: string
          in: path
          name: sandboxID
          required: true
      responses:
        "204":
          description: Done.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /sandboxes/{sandboxID}/pause:
    post:
      operationId: pauseSandbox
      summary: Freeze a sandbox, and save its files. 409 if it is paused already
      tags:
        - sandboxes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              default: {}
              type: object
              properties:
                memory:
                  description: If false, only its files are kept across the pause, and not its processes.
                  type:
                    - boolean
                    - "null"
      parameters:
        - schema:
            type: string
          in: path
          name: sandboxID
          required: true
      responses:
        "204":
          description: Done.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /sandboxes/{sandboxID}/paused-retention:
    put:
      operationId: setPausedRetention
      summary: Set how long it may stay paused. Null is the most that is allowed
      tags:
        - sandboxes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                pausedRetentionSeconds:
                  anyOf:
                    - type: integer
                      minimum: 1
                    - type: "null"
              required:
                - pausedRetentionSeconds
      parameters:
        - schema:
            type: string
          in: path
          name: sandboxID
          required: true
      responses:
        "204":
          description: Done.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /sandboxes/{sandboxID}/network:
    put:
      operationId: updateSandboxNetwork
      summary: Replace its rules for egress, within the key's policy
      tags:
        - sandboxes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                allowOut:
                  description: "Hosts that it may reach, within the key's policy. Default: the template's."
                  anyOf:
                    - minItems: 0
                      maxItems: 256
                      type: array
                      items:
                        type: string
                        maxLength: 300
                    - type: "null"
                denyOut:
                  description: Hosts and addresses that it may not reach, unless allowOut has them.
                  anyOf:
                    - minItems: 0
                      maxItems: 256
                      type: array
                      items:
                        type: string
                        maxLength: 300
                    - type: "null"
                rules:
                  description: Headers to set on HTTPS requests, by host. They allow nothing.
                  anyOf:
                    - type: object
                      propertyNames:
                        type: string
                        maxLength: 300
                      additionalProperties:
                        type: array
                        items:
                          type: object
                          properties:
                            transform:
                              anyOf:
                                - type: object
                                  properties:
                                    headers:
                                      anyOf:
                                        - type: object
                                          propertyNames:
                                            type: string
                                            pattern: ^[\w!#$%&'*+.^`|~-]{1,128}$
                                          additionalProperties:
                                            type: string
                                            pattern: ^[\t -~]{0,8192}$
                                        - type: "null"
                                - type: "null"
                    - type: "null"
                secrets:
                  description: Names of the operator's secrets. E2B has no such field.
                  anyOf:
                    - minItems: 0
                      maxItems: 32
                      type: array
                      items:
                        type: string
                        pattern: ^[A-Za-z_]\w{0,63}$
                    - type: "null"
                egressProxy:
                  description: Not supported.
                dnsServers:
                  description: Not supported.
                allow_internet_access:
                  description: With no allowOut, true asks for every host, and false for none.
                  type:
                    - boolean
                    - "null"
      parameters:
        - schema:
            type: string
          in: path
          name: sandboxID
          required: true
      responses:
        "204":
          description: Done.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /sandboxes/{sandboxID}/metrics:
    get:
      operationId: getSandboxMetrics
      summary: What it has used, every five seconds of the last hour
      tags:
        - sandboxes
      parameters:
        - schema:
            type: number
          in: query
          name: start
          required: false
        - schema:
            type: number
          in: query
          name: end
          required: false
        - schema:
            type: string
          in: path
          name: sandboxID
          required: true
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    timestamp:
                      type: string
                      format: date-time
                    timestampUnix:
                      type: integer
                    cpuCount:
                      type: integer
                    cpuUsedPct:
                      type: number
                    memUsed:
                      type: integer
                    memTotal:
                      type: integer
                    memCache:
                      type: integer
                    diskUsed:
                      type: integer
                    diskTotal:
                      type: integer
                  required:
                    - timestamp
                    - timestampUnix
                    - cpuCount
                    - cpuUsedPct
                    - memUsed
                    - memTotal
                    - memCache
                    - diskUsed
                    - diskTotal
                description: Oldest first.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /sandboxes/{sandboxID}/snapshots:
    post:
      operationId: createSnapshot
      summary: Save a sandbox's files and variables, to create others from
      tags:
        - sandboxes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              default: {}
              type: object
              properties:
                name:
                  description: NAME or NAME:TAG. A snapshot that has it already is replaced.
                  anyOf:
                    - type: string
                      maxLength: 512
                    - type: "null"
                memory:
                  description: "Has no effect: a snapshot has files and variables, and no processes."
                  type:
                    - boolean
                    - "null"
      parameters:
        - schema:
            type: string
          in: path
          name: sandboxID
          required: true
      responses:
        "201":
          description: It is stored.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SnapshotInfo"
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /snapshots:
    get:
      operationId: listSnapshots
      summary: This key's snapshots, the newest first. X-Next-Token leads to the next page
      tags:
        - sandboxes
      parameters:
        - schema:
            type: string
          in: query
          name: sandboxID
          required: false
          description: Only those that were made of this sandbox.
        - schema:
            type: string
          in: query
          name: name
          required: false
          description: A name or an id, with or without its tag.
        - schema:
            default: 100
            type: integer
            minimum: 1
            maximum: 1000
          in: query
          name: limit
          required: false
        - schema:
            type: string
            pattern: ^\d{16}$
          in: query
          name: nextToken
          required: false
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: "#/components/schemas/SnapshotInfo"
                description: A page.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /sandboxes/{sandboxID}/fork:
    post:
      operationId: forkSandbox
      summary: Create sandboxes with this one's files, variables, network rules and volumes
      tags:
        - sandboxes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              default: {}
              type: object
              properties:
                timeout:
                  description: "Seconds until each fork ends or pauses. Default: 300."
                  anyOf:
                    - type: integer
                      minimum: 1
                    - type: "null"
                count:
                  description: "Default: 1."
                  anyOf:
                    - type: integer
                      minimum: 1
                      maximum: 100
                    - type: "null"
      parameters:
        - schema:
            type: string
          in: path
          name: sandboxID
          required: true
      responses:
        "201":
          description: Each fork succeeds or fails alone.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    sandbox:
                      $ref: "#/components/schemas/SandboxHandle"
                    error:
                      $ref: "#/components/schemas/SandboxError"
                description: Each fork succeeds or fails alone.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /volumes:
    post:
      operationId: createVolume
      summary: Create a volume
      tags:
        - volumes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                name:
                  type: string
                  pattern: ^[\w-]{1,128}$
              required:
                - name
      responses:
        "201":
          description: It is empty.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/VolumeHandle"
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
    get:
      operationId: listVolumes
      summary: This key's volumes
      tags:
        - volumes
      responses:
        "200":
          description: All of them, by name.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: "#/components/schemas/Volume"
                description: All of them, by name.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /volumes/{volumeID}:
    get:
      operationId: getVolume
      summary: A volume, with its token
      tags:
        - volumes
      parameters:
        - schema:
            type: string
          in: path
          name: volumeID
          required: true
      responses:
        "200":
          description: The volume.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/VolumeHandle"
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
    delete:
      operationId: deleteVolume
      summary: Delete a volume and its files. 409 while a sandbox mounts it
      tags:
        - volumes
      parameters:
        - schema:
            type: string
          in: path
          name: volumeID
          required: true
      responses:
        "204":
          description: Done.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /templates/aliases/{name}:
    get:
      operationId: findTemplate
      summary: Whether this key can create sandboxes from a template or a snapshot of this name
      tags:
        - templates
      parameters:
        - schema:
            type: string
          in: path
          name: name
          required: true
      responses:
        "200":
          description: It can.
          content:
            application/json:
              schema:
                type: object
                properties:
                  templateID:
                    type: string
                  public:
                    type: boolean
                required:
                  - templateID
                  - public
                description: It can.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /v2/templates:
    get:
      operationId: listBuiltTemplates
      summary: The built templates that this key can use. X-Next-Token leads to the next page
      tags:
        - templates
      parameters:
        - schema:
            default: 100
            type: integer
            minimum: 1
            maximum: 1000
          in: query
          name: limit
          required: false
        - schema:
            type: string
            maxLength: 512
          in: query
          name: nextToken
          required: false
      responses:
        "200":
          description: A page, by name.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    buildID:
                      type: string
                    cpuCount:
                      type: integer
                    memoryMB:
                      type: integer
                    diskSizeMB:
                      type: integer
                      description: The image's size, or 0 if it has none.
                    envdVersion:
                      type: string
                    createdAt:
                      type: string
                      format: date-time
                    updatedAt:
                      type: string
                      format: date-time
                    templateID:
                      type: string
                    names:
                      type: array
                      items:
                        type: string
                    aliases:
                      type: array
                      items:
                        type: string
                    tags:
                      type: array
                      items:
                        type: string
                    public:
                      type: boolean
                      description: It is another key's, which the operator shares with this one.
                    createdBy:
                      type: "null"
                    lastSpawnedAt:
                      type: "null"
                    spawnCount:
                      type: integer
                      description: "Always 0: this is not counted."
                    buildCount:
                      type: integer
                    buildStatus:
                      type: string
                      enum:
                        - waiting
                        - building
                        - ready
                        - error
                      description: That of its latest build, which is the one in `buildID`.
                    isDefault:
                      type: boolean
                    defaultBuild:
                      type: object
                      properties:
                        buildID:
                          type: string
                        status:
                          type: string
                          enum:
                            - waiting
                            - building
                            - ready
                            - error
                        createdAt:
                          type: string
                          format: date-time
                        updatedAt:
                          type: string
                          format: date-time
                        finishedAt:
                          type: string
                          format: date-time
                        cpuCount:
                          type: integer
                        memoryMB:
                          type: integer
                        diskSizeMB:
                          type: integer
                          description: The image's size, or 0 if it has none.
                        envdVersion:
                          type: string
                        tags:
                          type: array
                          items:
                            type: string
                      required:
                        - buildID
                        - status
                        - createdAt
                        - updatedAt
                        - cpuCount
                        - memoryMB
                        - diskSizeMB
                        - envdVersion
                        - tags
                  required:
                    - buildID
                    - cpuCount
                    - memoryMB
                    - diskSizeMB
                    - envdVersion
                    - createdAt
                    - updatedAt
                    - templateID
                    - names
                    - aliases
                    - tags
                    - public
                    - createdBy
                    - lastSpawnedAt
                    - spawnCount
                    - buildCount
                    - buildStatus
                    - isDefault
                description: A page, by name.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /v2/templates/{templateID}:
    get:
      operationId: getBuiltTemplate
      summary: A built template
      tags:
        - templates
      parameters:
        - schema:
            type: string
          in: path
          name: templateID
          required: true
          description: A template's id or name.
      responses:
        "200":
          description: The template.
          content:
            application/json:
              schema:
                type: object
                properties:
                  buildID:
                    type: string
                  cpuCount:
                    type: integer
                  memoryMB:
                    type: integer
                  diskSizeMB:
                    type: integer
                    description: The image's size, or 0 if it has none.
                  envdVersion:
                    type: string
                  createdAt:
                    type: string
                    format: date-time
                  updatedAt:
                    type: string
                    format: date-time
                  templateID:
                    type: string
                  names:
                    type: array
                    items:
                      type: string
                  aliases:
                    type: array
                    items:
                      type: string
                  tags:
                    type: array
                    items:
                      type: string
                  public:
                    type: boolean
                    description: It is another key's, which the operator shares with this one.
                  createdBy:
                    type: "null"
                  lastSpawnedAt:
                    type: "null"
                  spawnCount:
                    type: integer
                    description: "Always 0: this is not counted."
                  buildCount:
                    type: integer
                  buildStatus:
                    type: string
                    enum:
                      - waiting
                      - building
                      - ready
                      - error
                    description: That of its latest build, which is the one in `buildID`.
                  isDefault:
                    type: boolean
                  defaultBuild:
                    type: object
                    properties:
                      buildID:
                        type: string
                      status:
                        type: string
                        enum:
                          - waiting
                          - building
                          - ready
                          - error
                      createdAt:
                        type: string
                        format: date-time
                      updatedAt:
                        type: string
                        format: date-time
                      finishedAt:
                        type: string
                        format: date-time
                      cpuCount:
                        type: integer
                      memoryMB:
                        type: integer
                      diskSizeMB:
                        type: integer
                        description: The image's size, or 0 if it has none.
                      envdVersion:
                        type: string
                      tags:
                        type: array
                        items:
                          type: string
                    required:
                      - buildID
                      - status
                      - createdAt
                      - updatedAt
                      - cpuCount
                      - memoryMB
                      - diskSizeMB
                      - envdVersion
                      - tags
                required:
                  - buildID
                  - cpuCount
                  - memoryMB
                  - diskSizeMB
                  - envdVersion
                  - createdAt
                  - updatedAt
                  - templateID
                  - names
                  - aliases
                  - tags
                  - public
                  - createdBy
                  - lastSpawnedAt
                  - spawnCount
                  - buildCount
                  - buildStatus
                  - isDefault
                description: The template.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /templates/{templateID}/builds:
    get:
      operationId: listBuilds
      summary: The builds that a template still keeps. X-Next-Token leads to the next page
      tags:
        - templates
      parameters:
        - schema:
            default: 100
            type: integer
            minimum: 1
            maximum: 1000
          in: query
          name: limit
          required: false
        - schema:
            type: string
            maxLength: 512
          in: query
          name: nextToken
          required: false
        - schema:
            anyOf:
              - type: string
              - type: array
                items:
                  type: string
          in: query
          name: statuses
          required: false
        - schema:
            anyOf:
              - type: string
              - type: array
                items:
                  type: string
          in: query
          name: tags
          required: false
        - schema:
            type: string
          in: path
          name: templateID
          required: true
          description: A template's id or name.
      responses:
        "200":
          description: A page, the newest first.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    buildID:
                      type: string
                    status:
                      type: string
                      enum:
                        - waiting
                        - building
                        - ready
                        - error
                    createdAt:
                      type: string
                      format: date-time
                    updatedAt:
                      type: string
                      format: date-time
                    finishedAt:
                      type: string
                      format: date-time
                    cpuCount:
                      type: integer
                    memoryMB:
                      type: integer
                    diskSizeMB:
                      type: integer
                      description: The image's size, or 0 if it has none.
                    envdVersion:
                      type: string
                    tags:
                      type: array
                      items:
                        type: string
                  required:
                    - buildID
                    - status
                    - createdAt
                    - updatedAt
                    - cpuCount
                    - memoryMB
                    - diskSizeMB
                    - envdVersion
                    - tags
                description: A page, the newest first.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /templates/{templateID}/tags:
    get:
      operationId: listTags
      summary: A template's tags
      tags:
        - templates
      parameters:
        - schema:
            type: string
          in: path
          name: templateID
          required: true
          description: A template's id or name.
      responses:
        "200":
          description: By name.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    tag:
                      type: string
                    buildID:
                      type: string
                    createdAt:
                      type: string
                      format: date-time
                  required:
                    - tag
                    - buildID
                    - createdAt
                description: By name.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /templates/tags:
    post:
      operationId: assignTags
      summary: Point tags to a build that is ready
      tags:
        - templates
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                target:
                  type: string
                  minLength: 1
                  maxLength: 512
                  description: As in name:tag.
                tags:
                  minItems: 1
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    pattern: ^[\w.-]{1,128}$
              required:
                - target
                - tags
      responses:
        "201":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  buildID:
                    type: string
                  tags:
                    type: array
                    items:
                      type: string
                required:
                  - buildID
                  - tags
                description: Done.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
    delete:
      operationId: removeTags
      summary: Remove tags
      tags:
        - templates
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                name:
                  type: string
                  minLength: 1
                  maxLength: 512
                tags:
                  minItems: 1
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    pattern: ^[\w.-]{1,128}$
              required:
                - name
                - tags
      responses:
        "204":
          description: Done.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /templates/{templateID}:
    delete:
      operationId: deleteTemplate
      summary: Delete a built template or a snapshot. With no tag, a snapshot's name stands for all of its tags
      tags:
        - templates
      parameters:
        - schema:
            type: string
          in: path
          name: templateID
          required: true
          description: A template's id or name.
      responses:
        "204":
          description: Done.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /v3/templates:
    post:
      operationId: beginBuild
      summary: Begin a build, which waits for its files and its steps
      tags:
        - templates
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                name:
                  type: string
                  minLength: 1
                  maxLength: 512
                  description: A tag may follow a colon.
                tags:
                  description: With none here or in the name, the tag is `default`.
                  anyOf:
                    - minItems: 0
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        pattern: ^[\w.-]{1,128}$
                    - type: "null"
                cpuCount:
                  description: "Its sandboxes' cores. Default: 2."
                  anyOf:
                    - type: integer
                      minimum: 1
                    - type: "null"
                memoryMB:
                  description: "Its sandboxes' memory. Default: 1024."
                  anyOf:
                    - type: integer
                      minimum: 128
                    - type: "null"
              required:
                - name
      responses:
        "202":
          description: It is waiting.
          content:
            application/json:
              schema:
                type: object
                properties:
                  templateID:
                    type: string
                  buildID:
                    type: string
                  public:
                    type: boolean
                  names:
                    type: array
                    items:
                      type: string
                  aliases:
                    type: array
                    items:
                      type: string
                  tags:
                    type: array
                    items:
                      type: string
                required:
                  - templateID
                  - buildID
                  - public
                  - names
                  - aliases
                  - tags
                description: It is waiting.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /v2/templates/{templateID}/builds/{buildID}:
    post:
      operationId: startBuild
      summary: Give a build its steps, and have a worker run them
      tags:
        - templates
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                fromImage:
                  description: An image in a registry that the key is granted, or template/NAME.
                  anyOf:
                    - type: string
                      minLength: 1
                      maxLength: 512
                    - type: "null"
                fromTemplate:
                  anyOf:
                    - type: string
                      minLength: 1
                      maxLength: 512
                    - type: "null"
                fromImageRegistry:
                  anyOf:
                    - oneOf:
                        - type: object
                          properties:
                            type:
                              type: string
                              enum:
                                - registry
                            username:
                              type: string
                              maxLength: 16384
                            password:
                              type: string
                              maxLength: 16384
                          required:
                            - type
                            - username
                            - password
                        - type: object
                          properties:
                            type:
                              type: string
                              enum:
                                - gcp
                            serviceAccountJson:
                              type: string
                              maxLength: 16384
                          required:
                            - type
                            - serviceAccountJson
                        - type: object
                          properties:
                            type:
                              type: string
                              enum:
                                - aws
                          required:
                            - type
                          description: Not supported.
                    - type: "null"
                steps:
                  anyOf:
                    - minItems: 0
                      maxItems: 128
                      type: array
                      items:
                        type: object
                        properties:
                          type:
                            type: string
                            enum:
                              - RUN
                              - COPY
                              - ENV
                              - WORKDIR
                              - USER
                          args:
                            minItems: 1
                            maxItems: 512
                            type: array
                            items:
                              type: string
                          force:
                            description: This step and all later ones run, even if they are cached.
                            type:
                              - boolean
                              - "null"
                          filesHash:
                            description: "For COPY: the name under which its files were uploaded."
                            anyOf:
                              - type: string
                                pattern: ^[0-9a-f]{64}$
                              - type: "null"
                          persist:
                            description: "For ENV: the template's programs get the variables too, not only its build."
                            type:
                              - boolean
                              - "null"
                        required:
                          - type
                          - args
                    - type: "null"
                force:
                  description: Every step runs, even if it is cached.
                  type:
                    - boolean
                    - "null"
                startCmd:
                  description: Each sandbox runs this as it starts.
                  anyOf:
                    - type: string
                      maxLength: 8192
                    - type: "null"
                readyCmd:
                  description: A new sandbox is returned once this succeeds.
                  anyOf:
                    - type: string
                      maxLength: 8192
                    - type: "null"
      parameters:
        - schema:
            type: string
          in: path
          name: templateID
          required: true
          description: A template's id or name.
        - schema:
            type: string
          in: path
          name: buildID
          required: true
      responses:
        "202":
          description: A worker has it.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /templates/{templateID}/builds/{buildID}/status:
    get:
      operationId: getBuildStatus
      summary: A build's status, and a page of its log
      tags:
        - templates
      parameters:
        - schema:
            default: 0
            type: integer
            minimum: 0
            maximum: 2147483648
          in: query
          name: logsOffset
          required: false
        - schema:
            default: 100
            type: integer
            minimum: 1
            maximum: 100
          in: query
          name: limit
          required: false
        - schema:
            type: string
          in: path
          name: templateID
          required: true
          description: A template's id or name.
        - schema:
            type: string
          in: path
          name: buildID
          required: true
      responses:
        "200":
          description: The build.
          content:
            application/json:
              schema:
                type: object
                properties:
                  templateID:
                    type: string
                  buildID:
                    type: string
                  status:
                    type: string
                    enum:
                      - waiting
                      - building
                      - ready
                      - error
                  logs:
                    type: array
                    items:
                      type: string
                    description: Always empty.
                  logEntries:
                    type: array
                    items:
                      type: object
                      properties:
                        timestamp:
                          type: string
                          format: date-time
                        level:
                          type: string
                          enum:
                            - debug
                            - info
                            - warn
                            - error
                        message:
                          type: string
                        step:
                          type: string
                      required:
                        - timestamp
                        - level
                        - message
                  reason:
                    type: object
                    properties:
                      message:
                        type: string
                      step:
                        description: "`base`, `finalize`, or a step's number from 1."
                        type: string
                    required:
                      - message
                required:
                  - templateID
                  - buildID
                  - status
                  - logs
                  - logEntries
                description: The build.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
        5XX:
          description: "501: not supported. 503: try again."
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SandboxError"
  /volumecontent/{volumeID}/dir:
    get:
      operationId: listVolumeFolder
      summary: A folder's entries
      tags:
        - volumes
      parameters:
        - schema:
            type: string
          in: query
          name: path
          required: true
          description: From the volume's top folder.
        - schema:
            type: number
          in: query
          name: depth
          required: false
          description: "Default: 1."
        - schema:
            type: string
          in: path
          name: volumeID
          required: true
      security:
        - volumeToken: []
      responses:
        "200":
          description: Depth first, by name.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: "#/components/schemas/VolumeEntry"
                description: Depth first, by name.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                type: object
                properties:
                  code:
                    type: string
                    description: Such as not_found.
                  message:
                    type: string
                required:
                  - code
                  - message
                description: A refusal.
        5XX:
          description: "503: try again."
          content:
            application/json:
              schema:
                type: object
                properties:
                  code:
                    type: string
                    description: Such as not_found.
                  message:
                    type: string
                required:
                  - code
                  - message
                description: "503: try again."
    post:
      operationId: makeVolumeFolder
      summary: Make a folder
      tags:
        - volumes
      parameters:
        - schema:
            type: string
          in: query
          name: path
          required: true
          description: From the volume's top folder.
        - schema:
            type: number
          in: query
          name: uid
          required: false
        - schema:
            type: number
          in: query
          name: gid
          required: false
        - schema:
            type: number
          in: query
          name: mode
          required: false
          description: In decimal, so 420 for rw-r--r--.
        - schema:
            type: string
          in: query
          name: force
          required: false
          description: Makes missing folders, and accepts a path that exists.
        - schema:
            type: string
          in: path
          name: volumeID
          required: true
      security:
        - volumeToken: []
      responses:
        "201":
          description: The folder.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/VolumeEntry"
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                type: object
                properties:
                  code:
                    type: string
                    description: Such as not_found.
                  message:
                    type: string
                required:
                  - code
                  - message
                description: A refusal.
        5XX:
          description: "503: try again."
          content:
            application/json:
              schema:
                type: object
                properties:
                  code:
                    type: string
                    description: Such as not_found.
                  message:
                    type: string
                required:
                  - code
                  - message
                description: "503: try again."
  /volumecontent/{volumeID}/file:
    get:
      operationId: readVolumeFile
      summary: A file's bytes
      tags:
        - volumes
      parameters:
        - schema:
            type: string
          in: query
          name: path
          required: true
          description: From the volume's top folder.
        - schema:
            type: string
          in: path
          name: volumeID
          required: true
      security:
        - volumeToken: []
      responses:
        "200":
          description: The bytes.
          content:
            application/octet-stream:
              schema: {}
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                type: object
                properties:
                  code:
                    type: string
                    description: Such as not_found.
                  message:
                    type: string
                required:
                  - code
                  - message
                description: A refusal.
        5XX:
          description: "503: try again."
          content:
            application/json:
              schema:
                type: object
                properties:
                  code:
                    type: string
                    description: Such as not_found.
                  message:
                    type: string
                required:
                  - code
                  - message
                description: "503: try again."
    put:
      operationId: writeVolumeFile
      summary: Write a file, whose bytes are the body
      tags:
        - volumes
      parameters:
        - schema:
            type: string
          in: query
          name: path
          required: true
          description: From the volume's top folder.
        - schema:
            type: number
          in: query
          name: uid
          required: false
        - schema:
            type: number
          in: query
          name: gid
          required: false
        - schema:
            type: number
          in: query
          name: mode
          required: false
          description: In decimal, so 420 for rw-r--r--.
        - schema:
            type: string
          in: query
          name: force
          required: false
          description: Makes missing folders, and accepts a path that exists.
        - schema:
            type: string
          in: path
          name: volumeID
          required: true
      security:
        - volumeToken: []
      responses:
        "201":
          description: It is stored.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/VolumeEntry"
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                type: object
                properties:
                  code:
                    type: string
                    description: Such as not_found.
                  message:
                    type: string
                required:
                  - code
                  - message
                description: A refusal.
        5XX:
          description: "503: try again."
          content:
            application/json:
              schema:
                type: object
                properties:
                  code:
                    type: string
                    description: Such as not_found.
                  message:
                    type: string
                required:
                  - code
                  - message
                description: "503: try again."
  /volumecontent/{volumeID}/path:
    get:
      operationId: getVolumePath
      summary: A file, folder or link
      tags:
        - volumes
      parameters:
        - schema:
            type: string
          in: query
          name: path
          required: true
          description: From the volume's top folder.
        - schema:
            type: string
          in: path
          name: volumeID
          required: true
      security:
        - volumeToken: []
      responses:
        "200":
          description: The entry.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/VolumeEntry"
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                type: object
                properties:
                  code:
                    type: string
                    description: Such as not_found.
                  message:
                    type: string
                required:
                  - code
                  - message
                description: A refusal.
        5XX:
          description: "503: try again."
          content:
            application/json:
              schema:
                type: object
                properties:
                  code:
                    type: string
                    description: Such as not_found.
                  message:
                    type: string
                required:
                  - code
                  - message
                description: "503: try again."
    patch:
      operationId: updateVolumePath
      summary: Set an entry's mode or owner
      tags:
        - volumes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                uid:
                  anyOf:
                    - type: integer
                      minimum: 0
                      maximum: 4294967295
                    - type: "null"
                gid:
                  anyOf:
                    - type: integer
                      minimum: 0
                      maximum: 4294967295
                    - type: "null"
                mode:
                  anyOf:
                    - type: integer
                      minimum: 0
                      maximum: 4095
                    - type: "null"
      parameters:
        - schema:
            type: string
          in: query
          name: path
          required: true
          description: From the volume's top folder.
        - schema:
            type: string
          in: path
          name: volumeID
          required: true
      security:
        - volumeToken: []
      responses:
        "200":
          description: The entry.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/VolumeEntry"
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                type: object
                properties:
                  code:
                    type: string
                    description: Such as not_found.
                  message:
                    type: string
                required:
                  - code
                  - message
                description: A refusal.
        5XX:
          description: "503: try again."
          content:
            application/json:
              schema:
                type: object
                properties:
                  code:
                    type: string
                    description: Such as not_found.
                  message:
                    type: string
                required:
                  - code
                  - message
                description: "503: try again."
    delete:
      operationId: removeVolumePath
      summary: Remove a file, or a folder with all that is in it
      tags:
        - volumes
      parameters:
        - schema:
            type: string
          in: query
          name: path
          required: true
          description: From the volume's top folder.
        - schema:
            type: string
          in: path
          name: volumeID
          required: true
      security:
        - volumeToken: []
      responses:
        "204":
          description: Done.
        4XX:
          description: A refusal.
          content:
            application/json:
              schema:
                type: object
                properties:
                  code:
                    type: string
                    description: Such as not_found.
                  message:
                    type: string
                required:
                  - code
                  - message
                description: A refusal.
        5XX:
          description: "503: try again."
          content:
            application/json:
              schema:
                type: object
                properties:
                  code:
                    type: string
                    description: Such as not_found.
                  message:
                    type: string
                required:
                  - code
                  - message
                description: "503: try again."
servers:
  - url: /
security:
  - bearer: []
  - apiKey: []
