// The shell: takes NSH off, sends each packet through the regions that its path names, and puts NSH back on.
// The regions are outside it, on flat ports with region 0 lowest. docs/internals/fpga.md has the design.
//
//     port -> nf_ingress -> nf_dispatch -> nf_berth, for each hop -> nf_egress -> port
//                 ^------------------ nf_room <------------------------'
//
// Nothing that leaves a region ever waits for another region, so no ring of paths can lock. When the port stalls, `stall`
// stops every write into a queue, so none fills.
`default_nettype none
`include "nf_defs.vh"
`include "nf_shell.vh"
`include "nf_nsh.vh"

module nf_shell #(
    parameter WIDTH = 512,          // 64, 128, 256 or 512
    parameter REGIONS = 4,          // 1 to 8
    parameter CHAINS = 64,          // 2 to 256
    parameter PATHS = 1024,         // a power of two, from 8
    parameter QUEUE_BYTES = 32768,  // a power of two, from 16384. Each region has two queues
    parameter ROOM_BYTES = 1 << 20, // a power of two, from 16384. Packets of held paths wait there
    parameter PATIENCE = 65536      // cycles that a core may take over a register
) (
    input  wire                              clk,
    input  wire                              rst,
    input  wire [47:0]                       now,
    output wire                              idle,  // it holds no packet that can move
    output wire                              irq,   // it holds an event

    input  wire [WIDTH-1:0]                  s_axis_tdata,
    input  wire [WIDTH/8-1:0]                s_axis_tkeep,
    input  wire                              s_axis_tvalid,
    output wire                              s_axis_tready,
    input  wire                              s_axis_tlast,
    input  wire [15:0]                       s_axis_tuser,  // the frame's bytes
    output wire [WIDTH-1:0]                  m_axis_tdata,
    output wire [WIDTH/8-1:0]                m_axis_tkeep,
    output wire                              m_axis_tvalid,
    input  wire                              m_axis_tready,
    output wire                              m_axis_tlast,
    output wire [15:0]                       m_axis_tuser,

    input  wire [19:0]                       s_axil_awaddr,
    input  wire                              s_axil_awvalid,
    output wire                              s_axil_awready,
    input  wire [31:0]                       s_axil_wdata,
    input  wire                              s_axil_wvalid,
    output wire                              s_axil_wready,
    output wire [1:0]                        s_axil_bresp,
    output wire                              s_axil_bvalid,
    input  wire                              s_axil_bready,
    input  wire [19:0]                       s_axil_araddr,
    input  wire                              s_axil_arvalid,
    output wire                              s_axil_arready,
    output wire [31:0]                       s_axil_rdata,
    output wire [1:0]                        s_axil_rresp,
    output wire                              s_axil_rvalid,
    input  wire                              s_axil_rready,

    output reg  [REGIONS-1:0]                region_rst,
    output reg  [47:0]                       region_now,
    output wire [REGIONS*WIDTH-1:0]          to_region_tdata,
    output wire [REGIONS*WIDTH/8-1:0]        to_region_tkeep,
    output wire [REGIONS-1:0]                to_region_tvalid,
    input  wire [REGIONS-1:0]                to_region_tready,
    output wire [REGIONS-1:0]                to_region_tlast,
    output wire [REGIONS*`NF_USER_BITS-1:0]  to_region_tuser,
    input  wire [REGIONS*WIDTH-1:0]          from_region_tdata,
    input  wire [REGIONS*WIDTH/8-1:0]        from_region_tkeep,
    input  wire [REGIONS-1:0]                from_region_tvalid,
    output wire [REGIONS-1:0]                from_region_tready,
    input  wire [REGIONS-1:0]                from_region_tlast,
    input  wire [REGIONS*`NF_USER_BITS-1:0]  from_region_tuser,
    output wire [REGIONS*16-1:0]             region_reg_addr,
    output wire [REGIONS*32-1:0]             region_reg_wdata,
    output wire [REGIONS-1:0]                region_reg_write,
    output wire [REGIONS-1:0]                region_reg_read,
    input  wire [REGIONS*32-1:0]             region_reg_rdata,
    input  wire [REGIONS-1:0]                region_reg_done,
    input  wire [REGIONS*`NF_EVENT_BITS-1:0] region_event_data,
    input  wire [REGIONS-1:0]                region_event_valid,
    output wire [REGIONS-1:0]                region_event_ready
);
    localparam TAG = `NF_USER_SHELL_BITS, USER = `NF_USER_BITS, PACKET = `NF_SHELL_PACKET_BITS, SEEN = `NF_SHELL_SEEN_BITS;
    localparam BEAT = PACKET + WIDTH, LEAVING = TAG + WIDTH, DROPPED = `NF_SHELL_DROPPED_BITS, BYTES = WIDTH / 8;
    localparam PORT = REGIONS;  // its place among the sources

    // A queue admits packets while it has room for the longest, and for what its late counts have missed. A region
    // gets no more than its share of the tags, less some for the packets between regions.
    localparam LAG = 16, BEATS = QUEUE_BYTES / BYTES;
    localparam BEAT_LIMIT = BEATS - (`NF_MAX_FRAME + `NF_NSH_LONG) / BYTES - LAG;
    localparam PACKET_LIMIT = (1 << TAG) / (REGIONS > 4 ? REGIONS : 4) - 2 * LAG;

    // After reset, one counter walks through the RAMs that must start clean.
    localparam COUNTERS = 32 << $clog2(CHAINS) << (REGIONS > 1 ? $clog2(REGIONS) : 1);
    localparam LAST_WIPED = (COUNTERS > 1 << TAG ? COUNTERS : 1 << TAG) - 1;

    reg [15:0] wipe_address;
    reg [47:0] received, sent, misframed;
    reg wiping, stall, arrives, departs, misframes;

    wire [REGIONS-1:0] isolated, awake, empty, seen_done;
    wire [REGIONS:0] silent, wrong_length, starved;
    wire [REGIONS*SEEN-1:0] seen;
    wire [7:0] running, open, selected_slot;
    wire [2:0] selected_region;
    wire bank, epoch, lossless, holding, diverting, bounded, sparse, settled, no_tags, ingress_busy, egress_busy;

    // Registers.
    wire [15:0] reg_addr, path_bucket;
    wire [31:0] reg_wdata, reg_rdata, reasons, unused_scratch, path_key, room_queued, room_lost;
    wire [`NF_SHELL_ENTRY_ROUTE_BITS-1:0] path_route;
    wire [`NF_SHELL_EVENT_BITS-1:0] oldest;
    wire [SEEN-1:0] unused_seen;
    wire [47:0] drops, unused_drops;
    wire [4:0] drops_reason;
    wire [1:0] path_way;
    wire reg_write, reg_read, reg_done, forget, forgetting, unused_forget;
    wire path_reverse, path_held, path_valid, path_bank, path_start;
    wire seen_read, seen_write, drops_read, drops_write, drops_done, event_read, event_done;

    reg [SEEN-1:0] selected_seen;
    reg selected_done;
    integer i;

    always @(posedge clk) begin
        {selected_seen, selected_done} <= {{SEEN{1'b0}}, 1'b1};
        for (i = 0; i < REGIONS; i = i + 1)
            if (selected_region == i[2:0]) {selected_seen, selected_done} <= {seen[i*SEEN +: SEEN], seen_done[i]};
    end

    function [7:0] mask(input [REGIONS-1:0] regions);
        begin
            mask = 0;
            mask[REGIONS-1:0] = regions;
        end
    endfunction

    nf_windows #(.WINDOWS(REGIONS + 1), .PATIENCE(PATIENCE)) windows (
        .clk(clk), .rst(rst),
        .s_axil_awaddr(s_axil_awaddr), .s_axil_awvalid(s_axil_awvalid), .s_axil_awready(s_axil_awready),
        .s_axil_wdata(s_axil_wdata), .s_axil_wvalid(s_axil_wvalid), .s_axil_wready(s_axil_wready),
        .s_axil_bresp(s_axil_bresp), .s_axil_bvalid(s_axil_bvalid), .s_axil_bready(s_axil_bready),
        .s_axil_araddr(s_axil_araddr), .s_axil_arvalid(s_axil_arvalid), .s_axil_arready(s_axil_arready),
        .s_axil_rdata(s_axil_rdata), .s_axil_rresp(s_axil_rresp), .s_axil_rvalid(s_axil_rvalid), .s_axil_rready(s_axil_rready),
        .isolated({isolated, 1'b0}), .silent(silent), .reg_addr(reg_addr), .reg_wdata(reg_wdata),
        .reg_write({region_reg_write, reg_write}), .reg_read({region_reg_read, reg_read}),
        .reg_rdata({region_reg_rdata, reg_rdata}), .reg_done({region_reg_done, reg_done})
    );

    assign {region_reg_addr, region_reg_wdata} = {{REGIONS{reg_addr}}, {REGIONS{reg_wdata}}};

    nf_shell_registers #(.WIDTH(WIDTH), .REGIONS(REGIONS), .CHAINS(CHAINS), .PATHS(PATHS)) registers (
        .clk(clk), .rst(rst), .reg_addr(reg_addr), .reg_wdata(reg_wdata), .reg_write(reg_write), .reg_read(reg_read),
        .reg_rdata(reg_rdata), .reg_done(reg_done), .scratch(unused_scratch), .now(region_now),
        .control_running(running), .control_open(open), .control_bank(bank), .control_epoch(epoch), .control_lossless(lossless),
        .control_holding(holding), .state_diverting(diverting), .room_queued(room_queued), .room_lost(room_lost),
        .state_empty(mask(empty)), .state_isolated(mask(isolated)), .state_silent(mask(silent[REGIONS:1])),
        .state_awake(mask(awake)), .state_ready(!wiping && !forgetting), .state_settled(settled), .state_events(irq),
        .path_key(path_key), .path_route(path_route), .path_reverse(path_reverse), .path_held(path_held), .path_valid(path_valid),
        .path_bucket(path_bucket), .path_way(path_way), .path_bank(path_bank), .path_start(path_start), .path_done(1'b1),
        .forget_paths(unused_forget), .forget_paths_start(forget), .forget_paths_done(1'b1),
        .received(received), .sent(sent), .misframed(misframed),
        .selected_slot(selected_slot), .selected_region(selected_region), .reasons(reasons),
        .seen_read(seen_read), .seen_write(seen_write), .seen_wdata(unused_seen),
        .seen_rdata(selected_seen), .seen_done(selected_done),
        .drops_index(drops_reason), .drops_read(drops_read), .drops_write(drops_write), .drops_wdata(unused_drops),
        .drops_rdata(drops), .drops_done(drops_done), .event_read(event_read), .event_rdata(oldest), .event_done(event_done)
    );

    nf_events #(.REGIONS(REGIONS)) events (
        .clk(clk), .rst(rst), .isolated(isolated), .s_data(region_event_data), .s_valid(region_event_valid),
        .s_ready(region_event_ready), .read(event_read), .oldest(oldest), .done(event_done), .any(irq)
    );

    // What each source offers. Bit s * REGIONS + r of the onward flags is from source s to region r.
    wire [(REGIONS+1)*BEAT-1:0] onward;
    wire [(REGIONS+1)*REGIONS-1:0] onward_valid, onward_ready;
    wire [(REGIONS+1)*LEAVING-1:0] leaving;
    wire [(REGIONS+1)*DROPPED-1:0] dropped;
    wire [REGIONS:0] onward_last, leaving_last, leaving_valid, leaving_ready, dropped_valid, dropped_ready;

    // In from the port.
    wire [TAG-1:0] tag, header_tag, sent_tag, free_tag;
    wire [`NF_USER_LENGTH_BITS-1:0] tag_length;
    wire [`NF_SHELL_HEADER_BITS-1:0] header;
    wire [`NF_SHELL_ENTRY_ROUTE_BITS-1:0] route;
    wire [31:0] key;
    wire [WIDTH-1:0] new_data;
    wire [PACKET-1:0] new_packet;
    wire [`NF_USER_DROP_BITS-1:0] new_drop;
    wire tag_valid, tag_taken, header_write, found, reverse, new_first, new_last, new_valid, new_ready, has_left, free;
    wire held, routed, diverted, returned, from_port, to_port;

    wire [WIDTH-1:0] held_data, entering_data;
    wire [`NF_USER_LENGTH_BITS-1:0] held_length;
    wire [15:0] entering_length;
    wire held_last, held_valid, entering_last, entering_released, entering_valid, entering_ready;

    nf_room #(.WIDTH(WIDTH), .BEATS(ROOM_BYTES / BYTES)) room (
        .clk(clk), .rst(rst), .holding(holding), .lossless(lossless), .sparse(sparse), .diverting(diverting),
        .diverted(diverted), .returned(returned), .queued(room_queued), .lost(room_lost),
        .held_data(held_data), .held_last(held_last), .held_length(held_length), .held_valid(held_valid),
        .s_axis_tdata(s_axis_tdata), .s_axis_tvalid(s_axis_tvalid), .s_axis_tready(s_axis_tready),
        .s_axis_tlast(s_axis_tlast), .s_axis_tuser(s_axis_tuser),
        .m_data(entering_data), .m_last(entering_last), .m_length(entering_length), .m_released(entering_released),
        .m_valid(entering_valid), .m_ready(entering_ready)
    );

    nf_tags #(.WIDTH(WIDTH), .BEAT_LIMIT(BEAT_LIMIT), .PACKET_LIMIT(PACKET_LIMIT)) tags (
        .clk(clk), .rst(rst), .wiping(wiping), .wipe_address(wipe_address), .lossless(lossless), .epoch(epoch),
        .tag(tag), .tag_valid(tag_valid), .take(tag_taken), .take_length(tag_length), .free(free), .free_tag(free_tag),
        .bounded(bounded), .sparse(sparse), .settled(settled), .empty(no_tags)
    );

    nf_ingress #(.WIDTH(WIDTH)) ingress (
        .clk(clk), .rst(rst), .now(now), .s_axis_tdata(entering_data), .s_axis_tvalid(entering_valid),
        .s_axis_tready(entering_ready), .s_axis_tlast(entering_last), .s_axis_tuser(entering_length),
        .s_released(entering_released), .busy(ingress_busy), .received(from_port), .misframed(wrong_length[PORT]),
        .tag(tag), .tag_valid(tag_valid), .tag_taken(tag_taken), .tag_length(tag_length),
        .path_key(key), .path_found(found), .path_held(held), .path_reverse(reverse), .path_route(route),
        .diverting(diverting), .routed(routed), .diverted(diverted), .returned(returned),
        .header_write(header_write), .header_tag(header_tag), .header(header),
        .m_data(new_data), .m_first(new_first), .m_last(new_last), .m_packet(new_packet), .m_drop(new_drop),
        .m_valid(new_valid), .m_ready(new_ready)
    );

    nf_paths #(.PATHS(PATHS)) paths (
        .clk(clk), .rst(rst), .advance(new_ready), .bank(bank), .key(key),
        .found(found), .held(held), .reverse(reverse), .route(route),
        .forget(forget), .wiping(forgetting), .write(path_start), .write_bank(path_bank), .write_way(path_way),
        .write_bucket(path_bucket), .write_entry(`NF_SHELL_ENTRY_PACK(path_key, path_route, path_reverse, path_held, path_valid))
    );

    nf_dispatch #(.WIDTH(WIDTH), .REGIONS(REGIONS)) dispatch (
        .clk(clk), .rst(rst), .s_data(new_data), .s_first(new_first), .s_last(new_last), .s_packet(new_packet),
        .s_drop(new_drop), .s_slot(8'd0), .s_valid(new_valid), .s_ready(new_ready),
        .m_data(onward[PORT*BEAT +: WIDTH]), .m_packet(onward[PORT*BEAT+WIDTH +: PACKET]), .m_last(onward_last[PORT]),
        .onward_valid(onward_valid[PORT*REGIONS +: REGIONS]), .onward_ready(onward_ready[PORT*REGIONS +: REGIONS]),
        .leaving_data(leaving[PORT*LEAVING +: LEAVING]), .leaving_last(leaving_last[PORT]),
        .leaving_valid(leaving_valid[PORT]), .leaving_ready(leaving_ready[PORT]),
        .dropped(dropped[PORT*DROPPED +: DROPPED]), .dropped_valid(dropped_valid[PORT]), .dropped_ready(dropped_ready[PORT])
    );

    // Through the regions.
    genvar r, s;
    generate
        for (r = 0; r < REGIONS; r = r + 1) begin : regions
            wire [REGIONS:0] offered, accepted;

            for (s = 0; s <= REGIONS; s = s + 1) begin : sources
                assign {offered[s], onward_ready[s*REGIONS+r]} = {onward_valid[s*REGIONS+r], accepted[s]};
            end

            nf_berth #(
                .WIDTH(WIDTH), .REGIONS(REGIONS), .REGION(r), .CHAINS(CHAINS), .BEATS(BEATS), .BEAT_LIMIT(BEAT_LIMIT),
                .PACKET_LIMIT(PACKET_LIMIT)
            ) berth (
                .clk(clk), .rst(rst), .wiping(wiping), .wipe_address(wipe_address), .stall(stall), .bounded(bounded),
                .open(open[r]), .running(running[r]), .isolated(isolated[r]), .awake(awake[r]), .empty(empty[r]),
                .misframed(wrong_length[r]),
                .s_data(onward), .s_last(onward_last), .s_valid(offered), .s_ready(accepted),
                .m_data(onward[r*BEAT +: BEAT]), .m_last(onward_last[r]),
                .m_valid(onward_valid[r*REGIONS +: REGIONS]), .m_ready(onward_ready[r*REGIONS +: REGIONS]),
                .leaving_data(leaving[r*LEAVING +: LEAVING]), .leaving_last(leaving_last[r]),
                .leaving_valid(leaving_valid[r]), .leaving_ready(leaving_ready[r]),
                .dropped(dropped[r*DROPPED +: DROPPED]), .dropped_valid(dropped_valid[r]), .dropped_ready(dropped_ready[r]),
                .seen_read(seen_read && selected_region == r), .seen_clear(seen_write && selected_region == r),
                .seen_slot(selected_slot), .seen(seen[r*SEEN +: SEEN]), .seen_done(seen_done[r]), .starved(starved[r]),
                .to_tdata(to_region_tdata[r*WIDTH +: WIDTH]), .to_tkeep(to_region_tkeep[r*BYTES +: BYTES]),
                .to_tvalid(to_region_tvalid[r]), .to_tready(to_region_tready[r]), .to_tlast(to_region_tlast[r]),
                .to_tuser(to_region_tuser[r*USER +: USER]),
                .from_tdata(from_region_tdata[r*WIDTH +: WIDTH]), .from_tvalid(from_region_tvalid[r]),
                .from_tready(from_region_tready[r]), .from_tlast(from_region_tlast[r]),
                .from_tuser(from_region_tuser[r*USER +: USER])
            );
        end
    endgenerate

    // Out to the port, or dropped.
    nf_egress #(.WIDTH(WIDTH), .SOURCES(REGIONS + 1)) egress (
        .clk(clk), .rst(rst), .header_write(header_write), .header_tag(header_tag), .header(header),
        .routed(routed), .routed_tag(new_packet[`NF_SHELL_PACKET_TAG]), .diverted(diverted),
        .s_data(leaving), .s_last(leaving_last), .s_valid(leaving_valid), .s_ready(leaving_ready),
        .free(has_left), .free_tag(sent_tag), .busy(egress_busy), .sent(to_port),
        .held_data(held_data), .held_last(held_last), .held_length(held_length), .held_valid(held_valid),
        .m_axis_tdata(m_axis_tdata), .m_axis_tkeep(m_axis_tkeep), .m_axis_tvalid(m_axis_tvalid),
        .m_axis_tready(m_axis_tready), .m_axis_tlast(m_axis_tlast), .m_axis_tuser(m_axis_tuser)
    );

    nf_drops #(.REGIONS(REGIONS), .CHAINS(CHAINS)) counted (
        .clk(clk), .rst(rst), .wiping(wiping), .wipe_address(wipe_address),
        .s_data(dropped), .s_valid(dropped_valid), .s_ready(dropped_ready), .sent(has_left), .sent_tag(sent_tag),
        .free(free), .free_tag(free_tag), .host_read(drops_read), .host_clear(drops_write), .host_region(selected_region),
        .host_slot(selected_slot), .host_reason(drops_reason), .host_value(drops), .host_done(drops_done),
        .host_reasons(reasons), .starved(starved[PORT])
    );

    assign idle = no_tags && !ingress_busy && !egress_busy && !wiping && (holding || !diverting);

    // A frame's length says which bytes count.
    wire unused = &{s_axis_tkeep, from_region_tkeep, running, open, silent[0]};

    always @(posedge clk) begin
        if (wiping) {wiping, wipe_address} <= {wipe_address != LAST_WIPED[15:0], wipe_address + 1'b1};
        stall <= (m_axis_tvalid && !m_axis_tready) || starved != 0;
        {region_rst, region_now} <= {isolated, now};

        {arrives, departs, misframes} <= {from_port, to_port, wrong_length != 0};
        if (arrives) received <= received + 1'b1;
        if (departs) sent <= sent + 1'b1;
        if (misframes) misframed <= misframed + 1'b1;
        if (rst) begin
            {wiping, wipe_address, region_rst} <= {1'b1, 16'd0, {REGIONS{1'b1}}};
            {arrives, departs, misframes, received, sent, misframed} <= 0;
        end
    end
endmodule

`default_nettype wire
