{{- $name := printf "%s-commands" (include "skillwave.name" .) -}}
# A RunCommand's spec is immutable, so its creation is all that needs a check.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "skillwave.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [skillwave.dev]
        apiVersions: ["*"]
        resources: [runcommands]
        operations: [CREATE]
  validations:
    - expression: has(object.spec.by) && object.spec.by == request.userInfo.username
      messageExpression: >-
        'spec.by must be your own user name. Write by: "' + request.userInfo.username + '"'
      message: spec.by must be your own user name, as `kubectl auth whoami` prints it
      reason: Forbidden
    - expression: >-
        object.spec.action in ['Approve', 'Reject', 'Answer', 'Feedback'] ||
        authorizer.group('skillwave.dev').resource('workflows').namespace(request.namespace).name(object.spec.workflow).check('control').allowed() ||
        authorizer.group('skillwave.dev').resource('workflows').namespace(request.namespace).name(object.spec.workflow).check('update').allowed()
      message: >-
        you may approve, reject and answer, and give feedback. To cancel, retry, suspend or resume a run,
        you need the verb "update" or "control" on its Workflow
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "skillwave.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  {{- with .Values.watchNamespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions: [{ key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }} }]
  {{- end }}
