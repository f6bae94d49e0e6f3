//! What people and agents see beside the commands: pages, MCP and completions.

mod completions;
mod html_page;
mod mcp;
mod web_sample;
