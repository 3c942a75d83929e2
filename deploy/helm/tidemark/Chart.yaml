apiVersion: v2
name: tidemark
description: Event-time windows and watermarks for Kafka, as a standalone Deployment
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.27.0-0"
