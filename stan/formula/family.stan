{% extends "program.stan" %}
