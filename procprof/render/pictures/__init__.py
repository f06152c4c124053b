"""Call graphs and the timeline, as SVG, PNG, DOT and Mermaid."""
