{{- $name := include "skillwave.name" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels:
    {{- include "skillwave.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [skillwave.dev]
    resources: [workflows, workflowtemplates, runcommands]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-edit
  labels:
    {{- include "skillwave.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [skillwave.dev]
    resources: [workflows, workflowtemplates]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [skillwave.dev]
    resources: [runcommands]
    verbs: [get, list, watch, create, delete]
---
# The admission policy lets it approve, reject, answer and give feedback, and refuses its other commands.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-approver
  labels:
    {{- include "skillwave.labels" . | nindent 4 }}
rules:
  - apiGroups: [skillwave.dev]
    resources: [workflows]
    verbs: [get, list, watch]
  - apiGroups: [skillwave.dev]
    resources: [runcommands]
    verbs: [get, list, watch, create]
---
# Outputs, transcripts and file changes. It aggregates to no other role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-outputs
  labels:
    {{- include "skillwave.labels" . | nindent 4 }}
rules:
  - apiGroups: [skillwave.dev]
    resources: [workflows, runrecords, runblobs]
    verbs: [get, list, watch]
