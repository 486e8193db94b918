// What a factory's text tells about whether its pipelines can run. Nothing here connects to anything.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "adf/bindings.h"
#include "adf/factory.h"

namespace towline::adf {

// From best to worst. A finding that leaves its pipeline runnable is a warning.
enum class Verdict { kRunnable, kNeedsBinding, kUnsupported, kInvalid };

// "needs-binding"
std::string_view NameOf(Verdict verdict);

struct Finding {
  Verdict verdict = Verdict::kRunnable;
  std::string activity;  // Empty for the pipeline as a whole.
  std::string file;
  std::string json_path;
  std::string message;
};

// What the bindings, if there are any, do not name.
struct Unbound {
  void Add(const Unbound& other);

  std::set<std::string> linked_services;
  std::set<std::string> secrets;
  std::set<std::string> urls;
  std::set<std::string> global_parameters;
  std::set<std::string> activities;
};

// All but the findings cover the pipelines that it calls too.
struct PipelineReport {
  const Resource* pipeline = nullptr;
  Verdict verdict = Verdict::kRunnable;
  std::vector<Finding> findings;
  std::set<std::string> missing;  // What it refers to and the factory lacks: "dataset Orders".
  Unbound unbound;
};

// `bindings` may be null.
std::vector<PipelineReport> CheckPipelines(const Factory& factory, const Bindings* bindings,
                                           std::span<const Resource* const> pipelines);

// Warnings that belong to no pipeline: other broken resources, triggers of no pipeline, bindings of nothing.
std::vector<std::string> CheckRest(const Factory& factory, const Bindings* bindings);

// Fails where the pipeline, or one that it calls, is invalid or unsupported. What merely lacks a binding may never be
// reached, so it fails only once it is.
Status RefuseUnrunnable(const Factory& factory, const Bindings& bindings, std::string_view pipeline);

// With a blank for each entry, which binds nothing until it is filled.
Json StarterBindings(const Unbound& unbound);

}  // namespace towline::adf
